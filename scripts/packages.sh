#!/bin/sh
# Usage: packages.sh GROUP...
# Installs the Debian packages that the groups lack. Without apt, it names what is missing.
set -eu

llvm=$("$(dirname "$0")/llvm.sh" default)
prefix=$("$(dirname "$0")/llvm.sh" prefix "$llvm")

# Each line is a group, a package, and a command or a file that shows that the package is there.
table="
build g++ c++
build binutils objcopy
build clang-$llvm $prefix/bin/clang
build libclang-rt-$llvm-dev $prefix/lib/clang/$llvm/include/sanitizer/asan_interface.h
programs lld-$llvm $prefix/bin/ld.lld
programs libc++-$llvm-dev $prefix/include/c++/v1/vector
programs libc++abi-$llvm-dev $prefix/lib/libc++abi.so
programs libtirpc-dev /usr/include/tirpc/rpc/xdr.h
programs libomp-$llvm-dev $prefix/lib/clang/$llvm/include/omp.h
programs libglib2.0-dev /usr/include/glib-2.0/glib.h
programs liburing-dev /usr/include/liburing.h
test llvm-$llvm $prefix/bin/opt
test llvm-$llvm-dev $prefix/include/llvm/Passes/PassBuilder.h
test clang-tools-$llvm $prefix/bin/clang-scan-deps
test llvm-$llvm-tools $prefix/bin/FileCheck
test afl++ /usr/lib/afl/afl-compiler-rt.o
test autoconf autoconf
test ccache ccache
test cmake cmake
test gdb gdb
test libbpf-dev /usr/include/bpf/libbpf.h
test meson meson
test ninja-build ninja
test python3 /usr/bin/python3
test qemu-user qemu-riscv64
bench lld-$llvm $prefix/bin/ld.lld
bench nlohmann-json3-dev /usr/include/nlohmann/json.hpp
bench libasio-dev /usr/include/asio.hpp
bench libatomic-queue-dev /usr/include/atomic_queue/atomic_queue.h
bench libcuckoo-dev /usr/include/libcuckoo/cuckoohash_map.hh
bench libeigen3-dev /usr/include/eigen3/Eigen/Core
bench libreaderwriterqueue-dev /usr/include/readerwriterqueue/readerwriterqueue.h
bench libspdlog-dev /usr/include/spdlog/spdlog.h
dist dpkg dpkg-deb
lint llvm-$llvm-dev $prefix/include/llvm/Passes/PassBuilder.h
lint clang-format-$llvm $prefix/bin/clang-format
lint clang-tidy-$llvm $prefix/bin/clang-tidy
lint libsqlite3-dev /usr/include/sqlite3.h
lint shellcheck shellcheck
"

groups=" $* "
set --
while read -r group package marker; do
    case $groups in
    *" $group "*) [ -e "$marker" ] || command -v "$marker" >/dev/null || set -- "$@" "$package" ;;
    esac
done <<END
$table
END
[ $# -gt 0 ] || exit 0

if ! command -v apt-get >/dev/null; then
    echo "Please install your system's counterparts of these Debian packages: $*" >&2
    echo "If clang $llvm is installed already, set PRUSTSAN_CLANG to its path." >&2
    exit 1
fi
as_root=
[ "$(id -u)" = 0 ] || as_root=sudo
echo "Installing the missing packages: $*"
# One unreachable source must not prevent the use of the others.
$as_root apt-get update -qq || true
if ! $as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends "$@" >/dev/null; then
    echo "Could not install: $*" >&2
    echo "That takes root, and apt sources that have LLVM $llvm (see apt.llvm.org)." >&2
    exit 1
fi
