#!/usr/bin/env bash
# `check.sh install` installs the tools and both versions of redis-py that the package is
# tested with: Debian's 4.3 and conda-forge's 7. `check.sh lint` runs ruff and mypy.
set -euo pipefail
cd "$(dirname "$0")"

readonly DEBIAN_PACKAGES=(python3-redis python3-pytest)
readonly CONDA_PACKAGES=(python=3.13 redis-py=7 pytest pip setuptools ruff mypy)
readonly TOOLS=${2:-${XDG_CACHE_HOME:-$HOME/.cache}/latchkey-ci}/python

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

case ${1:-} in
install)
	if ! /usr/bin/python3 -c 'import pytest, redis' 2>/dev/null; then
		as_root apt-get update -qq
		as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${DEBIAN_PACKAGES[@]}"
	fi
	[[ -x $TOOLS/bin/mypy ]] || micromamba create -q -y -p "$TOOLS" -c conda-forge "${CONDA_PACKAGES[@]}"
	;;
lint)
	"$TOOLS/bin/ruff" check
	"$TOOLS/bin/ruff" format --check
	"$TOOLS/bin/mypy" --strict
	;;
*)
	echo "usage: $0 install|lint [CACHE_DIR]" >&2
	exit 64
	;;
esac
