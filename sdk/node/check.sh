#!/usr/bin/env bash
# `check.sh install` installs the tools, and `check.sh lint` runs tsc, ESLint and Prettier.
# The tools go in node_modules, so a cache folder after the step is not used.
set -euo pipefail
cd "$(dirname "$0")"

case ${1:-} in
install) npm ci --ignore-scripts --no-audit --no-fund ;;
lint) npm run --silent lint ;;
*)
	echo "usage: $0 install|lint [CACHE_DIR]" >&2
	exit 64
	;;
esac
