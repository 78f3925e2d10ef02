#!/bin/sh
# Usage: dist.sh INSTALLATION OUTPUT
# Packs an installation as a relocatable tarball and as a Debian package.
set -eu

installation=$1
output=$2
version=$("$installation/bin/prustsan" --version | cut -d' ' -f2)
architecture=$(dpkg --print-architecture)
# Any one version of clang is enough. apt installs the first that it can: the default, if possible.
llvm_versions=$(cd "$installation/lib/prustsan" && { readlink libprustsan.so; ls -dr llvm-*; } |
    sed 's/^llvm-\([0-9]*\).*/\1/' | awk '!seen[$0]++')
format_alternatives() { echo "$llvm_versions" | sed "s/.*/$1/" | paste -sd'|' | sed 's/|/ | /g'; }
glibc=$(getconf GNU_LIBC_VERSION | cut -d' ' -f2)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p "$output"

name=prustsan-$version-$(uname -m)-linux
cp -a "$installation" "$stage/$name"
documents=$stage/$name/share/doc/prustsan
source=$(dirname "$0")/..
mkdir -p "$documents"
{
    echo "prustsan may be used under the MIT license or under the Apache License 2.0, at your option."
    echo "Its runtimes contain the demangler and the UBSan and statistics runtimes of the LLVM Project"
    echo "(https://llvm.org), under the Apache License 2.0 with the LLVM Exceptions at the end of this file."
    echo
    cat "$source/LICENSE-MIT" "$source/LICENSE-APACHE" "$source/packaging/LLVM-exception.txt"
} >"$documents/copyright"
tar --owner=0 --group=0 -czf "$output/$name.tar.gz" -C "$stage" "$name"

mkdir -m 755 "$stage/package" "$stage/package/DEBIAN"
mv "$stage/$name" "$stage/package/usr"
cat >"$stage/package/DEBIAN/control" <<END
Package: prustsan
Version: $version
Architecture: $architecture
Section: devel
Priority: optional
Maintainer: prustsan
Installed-Size: $(du -sk "$stage/package/usr" | cut -f1)
Depends: $(format_alternatives 'clang-&'), $(format_alternatives 'libclang-rt-&-dev'), libc6 (>= $glibc)
Description: faster address, hwaddress and thread sanitizers for clang
 Build with CC=prustsan-cc and CXX=prustsan-c++ and the usual -fsanitize= flag.
END
dpkg-deb -Zgzip --root-owner-group --build "$stage/package" "$output/prustsan_${version}_$architecture.deb"
