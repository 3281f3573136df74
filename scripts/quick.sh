#!/usr/bin/env bash
# Runs a command with Go set to compile this module quickly, for tests and checks.
# Each package that uses go-redis or the generic containers compiles much of them
# again, and without inlining and debug tables that takes half as long.
export CGO_ENABLED=${CGO_ENABLED:-0}
export GOFLAGS="${GOFLAGS:-} -ldflags=-w '-gcflags=github.com/latchkey-kv/latchkey/...=-l -dwarf=false'"
exec "$@"
