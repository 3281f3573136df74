#!/usr/bin/env bash
# Builds the archives and the Debian packages into dist/, or into $DIST.
# Usage: dist.sh VERSION [OS/ARCH ...]
set -euo pipefail
cd "$(dirname "$0")/.."

version=${1:?usage: dist.sh VERSION [OS/ARCH ...]}
shift
(($# > 0)) || set -- linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
dist=${DIST:-dist}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$dist"

# A Debian version starts with a digit, and a build with no tag has only a commit.
deb_version=${version#v}
[[ $deb_version =~ ^[0-9]+\.[0-9] ]] || deb_version=0~$deb_version

deb() { # FOLDER ARCH
	local root=$work/deb-$2
	install -d "$root"/{DEBIAN,usr/bin,etc/latchkey,lib/systemd/system,usr/share/doc/latchkey}
	install "$1/latchkey" "$1/latchkey-node" "$root/usr/bin"
	install -m 644 deploy/latchkey.env "$root/etc/latchkey"
	install -m 644 deploy/latchkey.service "$root/lib/systemd/system"
	install -m 644 LICENSE "$root/usr/share/doc/latchkey/copyright"
	cp -R README.md CHANGELOG.md docs deploy "$root/usr/share/doc/latchkey"
	install deploy/debian/{postinst,prerm} "$root/DEBIAN"
	echo /etc/latchkey/latchkey.env >"$root/DEBIAN/conffiles"
	printf 'Version: %s\nArchitecture: %s\n' "$deb_version" "$2" | cat deploy/debian/control - >"$root/DEBIAN/control"
	dpkg-deb --root-owner-group -Zgzip --build "$root" "$dist/latchkey_${deb_version}_$2.deb"
}

for target in "$@"; do
	os=${target%/*} arch=${target#*/}
	name=latchkey_${version}_${os}_$arch
	GOFLAGS=-trimpath GOOS=$os GOARCH=$arch make --no-print-directory build VERSION="$version" BIN="$work/$name"
	cp -R LICENSE README.md CHANGELOG.md docs deploy "$work/$name"
	tar -C "$work" -czf "$dist/$name.tar.gz" "$name"
	[[ $os != linux ]] || deb "$work/$name" "$arch"
done
(cd "$dist" && shasum -a 256 latchkey_* >SHA256SUMS)
