#!/usr/bin/env bash
# Runs a command with Go set to compile this module quickly, for tests and checks.
set -eu
export CGO_ENABLED=${CGO_ENABLED:-0}
# No debug tables.
GOFLAGS="${GOFLAGS:-} -ldflags=-w -gcflags=all=-dwarf=false"
# Each package that uses the Redis clients or the generic containers compiles much
# of them again, and without inlining that takes half as long.
for packages in github.com/latchkey-kv/latchkey/... github.com/redis/...; do
	GOFLAGS+=" '-gcflags=$packages=-l -dwarf=false'"
done
# The compiler would spend a quarter of its time collecting garbage.
export GOFLAGS+=" '-toolexec=env GOGC=off GOMEMLIMIT=1GiB'"
exec "$@"
