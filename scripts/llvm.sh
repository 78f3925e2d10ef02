#!/bin/sh
# Finds the versions of LLVM. What is not installed is fetched once into the user's cache directory;
# nothing on the system changes.
#   llvm.sh supported          prints the supported major versions
#   llvm.sh versions           prints those to build for: $LLVM, else those whose clang is installed
#   llvm.sh default            prints the one of those that unversioned paths serve
#   llvm.sh prefix VERSION     prints the prefix where its clang is, or where Debian would install it
#   llvm.sh config VERSION     prints an llvm-config whose headers and demangler library exist
#   llvm.sh toolchain VERSION  prints the prefix of a fetched clang, for the tests
set -eu

supported="19 20 21 22 23"
preferred=22

# Prints the prefix of clang VERSION, and fails if it is not installed.
find_prefix() {
    for clang in "$("${LLVM_CONFIG:-false}" --bindir 2>/dev/null)/clang" \
        "/usr/lib/llvm-$1/bin/clang" "clang-$1" "${PRUSTSAN_CLANG:-clang}"; do
        path=$(command -v "$clang") || continue
        prefix=$(dirname "$(dirname "$(realpath "$path")")")
        [ -d "$prefix/lib/clang/$1" ] && echo "$prefix" && return
    done
    return 1
}

print_versions() {
    selected=$(echo "${LLVM:-}" | tr , ' ')
    for version in $selected; do
        case " $supported " in
        *" $version "*) ;;
        *) echo "LLVM=$version is not supported: choose from $supported." >&2 && exit 1 ;;
        esac
    done
    [ -n "$selected" ] || for version in $supported; do
        ! find_prefix "$version" >/dev/null || selected="$selected $version"
    done
    echo "${selected:-$preferred}" | xargs -n 1 | sort -u | xargs
}

print_default_version() {
    selected=$(print_versions)
    case " $selected " in
    *" $preferred "*) echo $preferred ;;
    *) echo "${selected##* }" ;;
    esac
}

find_installed_config() {
    for tool in "${LLVM_CONFIG:-}" "llvm-config-$version" llvm-config; do
        case $("$tool" --version 2>/dev/null) in
        "$version".*)
            [ -e "$("$tool" --includedir)/llvm/Passes/PassBuilder.h" ] && command -v "$tool" && return
            ;;
        esac
    done
    return 1
}

# Makes apt use a private index of SUITE, from the mirror that the system uses.
select_suite() {
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
    [ -n "$mirror" ] || return 1
    mkdir -p "$scratch/lists/partial" "$scratch/archives/partial" "$scratch/empty"
    : >"$scratch/status"
    echo "deb [target=Packages] $mirror $1 main" >"$scratch/sources.list"
    cat >"$scratch/apt.conf" <<END
Dir::Etc::SourceList "$scratch/sources.list"; Dir::Etc::SourceParts "$scratch/empty";
Dir::State::Lists "$scratch/lists"; Dir::State::status "$scratch/status"; Dir::Cache "$scratch";
APT::Sandbox::User "$(id -un)";
END
    export APT_CONFIG="$scratch/apt.conf"
    apt-get update -qq
}

# Unpacks PACKAGE... into $destination/debian.
unpack_packages() {
    apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$@" || return 1
    for package in ./*.deb; do
        dpkg-deb --extract "$package" "$destination/debian" && rm "$package" || return 1
    done
}

has_package() { apt-cache show "$1" 2>/dev/null | grep -q '^Filename:'; }

install_conda_packages() {
    command -v micromamba >/dev/null || {
        echo "LLVM $version is missing: install it, or install micromamba to fetch it." >&2
        exit 1
    }
    micromamba create --quiet --yes --prefix "$destination/conda" --channel conda-forge "$@"
}

# Keeps only what the build reads. The package's own llvm-config may need a newer glibc.
fetch_config() {
    package=llvm-$version-dev
    if has_package "$package" || { select_suite sid && has_package "$package"; }; then
        unpack_packages "$package"
        source=$destination/debian/$debian_prefix
    else
        install_conda_packages --no-deps "llvmdev=$version"
        source=$destination/conda
    fi
    mkdir "$destination/include" "$destination/lib"
    cp -RL "$source/include/llvm" "$source/include/llvm-c" "$destination/include"
    cp "$source/lib/libLLVMDemangle.a" "$destination/lib"
    rm -rf "$destination/debian" "$destination/conda"
    cat >"$destination/llvm-config" <<END
#!/bin/sh
case \$1 in
--version) echo $version.1.0 ;;
--includedir) echo "\$(dirname "\$0")/include" ;;
--libdir) echo "\$(dirname "\$0")/lib" ;;
*) exit 1 ;;
esac
END
    chmod +x "$destination/llvm-config"
    ln -s llvm-config "$destination/result"
}

# Unpacked, because the libc++ and OpenMP packages of two versions conflict.
fetch_debian_toolchain() {
    set -- clang-@ libclang-cpp@ libclang-common-@-dev libclang-rt-@-dev libllvm@ lld-@ llvm-@ \
        llvm-@-linker-tools llvm-@-runtime llvm-@-tools libc++-@-dev libc++1-@ libc++abi-@-dev \
        libc++abi1-@ libunwind-@ libunwind-@-dev libomp-@-dev libomp5-@
    # shellcheck disable=SC2046
    unpack_packages $(echo "$@" | sed "s/@/$version/g")
    for driver in clang clang++; do
        echo '-L<CFGDIR>/../lib -Wl,-rpath,<CFGDIR>/../lib' \
            >"$destination/debian/$debian_prefix/bin/$driver.cfg"
    done
    ln -s "debian/$debian_prefix" "$destination/result"
}

# Debian unstable's tools need its glibc, so each gets a script that runs it through that loader.
add_unstable_tools() {
    select_suite sid
    # shellcheck disable=SC2046
    unpack_packages "llvm-$version-tools" $(apt-get install --simulate --no-install-recommends \
        "llvm-$version" "lld-$version" | awk '$1 == "Inst" { print $2 }')
    for tool in "$destination/debian/$debian_prefix"/bin/*; do
        script=$destination/conda/bin/${tool##*/}
        [ ! -e "$script" ] || continue
        cat >"$script" <<END
#!/bin/sh
root=\$(dirname "\$(realpath "\$0")")/../../debian
libraries=\$root/usr/lib/$(uname -m)-linux-gnu
exec "\$libraries"/ld-linux* --library-path "\$libraries" "\$root/$debian_prefix/bin/${tool##*/}" "\$@"
END
        chmod +x "$script"
    done
}

fetch_conda_toolchain() {
    set -- "clang=$version" "clangxx=$version" "compiler-rt=$version"
    if [ "$version" -lt 23 ]; then
        install_conda_packages "$@" "lld=$version"
    else
        install_conda_packages "$@" "llvm-openmp=$version"
        add_unstable_tools
        # The whole test suite needs the system's headers and libraries, not conda's sysroot.
        gcc_directory=$(dirname "$(c++ -print-libgcc-file-name)")
        for configuration in "$destination"/conda/bin/*.cfg; do
            # It is a hard link into conda's package cache.
            rm "$configuration"
            echo "--sysroot=/ --gcc-install-dir=$gcc_directory" >"$configuration"
        done
    fi
    ln -s conda "$destination/result"
}

fetch_toolchain() {
    if has_package "libc++1-$version"; then fetch_debian_toolchain; else fetch_conda_toolchain; fi
}

version=${2:-}
case ${1:-} in
supported) echo "$supported" && exit ;;
versions) print_versions && exit ;;
default) print_default_version && exit ;;
prefix) { find_prefix "$version" || echo "/usr/lib/llvm-$version"; } && exit ;;
config) ! find_installed_config || exit 0 ;;
toolchain) ;;
*) echo "The comment at the top of $0 lists its commands." >&2 && exit 2 ;;
esac

cache=${XDG_CACHE_HOME:-$HOME/.cache}/prustsan/llvm
destination=$cache/$1-$version
debian_prefix=usr/lib/llvm-$version
mkdir -p "$cache"
exec 9>"$destination.lock"
flock 9
# The link `result` is made last, so an interrupted fetch starts again.
if [ ! -e "$destination/result" ]; then
    echo "Fetching LLVM $version into $destination" >&2
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    rm -rf "$destination"
    mkdir "$destination"
    cd "$scratch"
    "fetch_$1" >&2
fi
realpath "$destination/result"
