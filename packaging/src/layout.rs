//! The layout of `lib/prustsan`, for those that write it and those that read it.
//!
//! ```text
//! runtime/MODE.{o,exports}          a runtime for executables, and its exports
//! runtime/MODE-names.o              the names of its interceptors
//! runtime/MODE.wraps                the linker options that reach them in a static C++ library
//! runtime/libprustsan-MODE.so       the same for preloading
//! runtime/leak.{o,exports}          the marker that limits the address runtime to leaks
//! runtime/*ubsan*, runtime/stats.*  clang's own runtimes, adapted to run beside ours
//! llvm-N/libprustsan.so             the plugin for version N of LLVM
//! llvm-N/MODE{,-undefined}.cfg      options for `clang --config`
//! llvm-N/clang/{plain,undefined}/   resource directories with our runtimes under stock's names
//! llvm-N/clang/*-address-thread/    the same for the mode that shares address mode's names
//! llvm-N/clang/*.apart/             the same without `MODE-names.o`
//! llvm-N/llvm                       a link to the LLVM installation: the only absolute path
//! libprustsan.so, *.cfg, llvm       the same for the default version
//! ```

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use prustsan_abi::Mode;

use crate::target::{ARCHITECTURE, TRIPLE};

pub const PLUGIN: &str = "libprustsan.so";
pub const LLVM_LINK: &str = "llvm";
pub const RUNTIME_DIRECTORY: &str = "runtime";
pub const LIBRARY_DIRECTORY: &str = "lib/linux";

/// Each has a link `prustsan-NAME` to `prustsan-cc`. CMake takes `prustsan-` for a toolchain
/// prefix, and looks for the LLVM tools under it.
pub const COMMAND_LINKS: [&str; 4] = ["c++", "llvm-ar", "llvm-ranlib", "clang-scan-deps"];

/// The libraries of clang that a sanitized program may also link.
const CLANG_LIBRARIES: [(&str, &str); 7] = [
    ("libclang_rt.builtins", "a"),
    ("libclang_rt.fuzzer", "a"),
    ("libclang_rt.fuzzer_no_main", "a"),
    ("libclang_rt.profile", "a"),
    ("libclang_rt.stats_client", "a"),
    ("clang_rt.crtbegin", "o"),
    ("clang_rt.crtend", "o"),
];

/// The runtime that a program links.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Runtime {
    pub mode: Mode,
    pub with_ubsan: bool,
    /// For `-fsanitize=leak`: the address runtime, without instrumentation.
    pub is_leak_only: bool,
}

impl Runtime {
    /// Each runtime that is made from the object of `mode`.
    pub fn list_variants(mode: Mode, with_ubsan: bool) -> impl Iterator<Item = Runtime> {
        let variants = [false, true].map(|is_leak_only| Runtime { mode, with_ubsan, is_leak_only });
        variants.into_iter().filter(move |it| !it.is_leak_only || mode == Mode::Address)
    }

    /// The name in files.
    pub fn name(self) -> &'static str {
        if self.is_leak_only { "leak" } else { self.mode.name() }
    }

    /// The value of `-fsanitize=`.
    pub fn sanitizers(self) -> &'static str {
        if self.is_leak_only { "leak" } else { self.mode.sanitizers() }
    }

    pub fn resource_directory(self, with_names: bool) -> ResourceDirectory {
        let is_combined = self.mode == Mode::AddressThread;
        ResourceDirectory { with_ubsan: self.with_ubsan, with_names, is_combined }
    }

    pub fn configuration_name(self) -> String {
        format!("{}{}.cfg", self.name(), if self.with_ubsan { "-undefined" } else { "" })
    }
}

/// One of the directories for clang's `-resource-dir`. Each serves several modes.
#[derive(Clone, Copy, PartialEq)]
pub struct ResourceDirectory {
    pub with_ubsan: bool,
    /// If not, `prustsan-cc` puts `MODE-names.o` after the program's archives.
    pub with_names: bool,
    /// For `-fsanitize=address,thread` alone, which clang's driver takes for address mode.
    pub is_combined: bool,
}

impl ResourceDirectory {
    pub fn list_all() -> impl Iterator<Item = ResourceDirectory> {
        (0..8).map(|bits| ResourceDirectory {
            with_ubsan: bits & 1 != 0,
            with_names: bits & 2 != 0,
            is_combined: bits & 4 != 0,
        })
    }

    /// Relative to a version's directory.
    pub fn path(self) -> PathBuf {
        let name = if self.with_ubsan { "undefined" } else { "plain" };
        let mode = if self.is_combined { "-address-thread" } else { "" };
        format!("clang/{name}{mode}{}", if self.with_names { "" } else { ".apart" }).into()
    }
}

/// The names of the stock libraries that `runtime` replaces. The first is the usual one.
pub fn get_stock_library_names(runtime: Runtime) -> &'static [&'static str] {
    match runtime.mode {
        _ if runtime.is_leak_only => &["lsan"],
        Mode::Address | Mode::AddressThread => &["asan"],
        Mode::Hwaddress => &["hwasan", "hwasan_aliases"],
        Mode::Thread => &["tsan"],
    }
}

pub fn format_version_directory(llvm_major: u32) -> String {
    format!("llvm-{llvm_major}")
}

pub fn parse_version_directory(name: &str) -> Option<u32> {
    name.strip_prefix("llvm-")?.parse().ok()
}

/// The versions that have a directory in `root`, in ascending order.
pub fn list_versions(root: &Path) -> Result<Vec<u32>> {
    let entries = root.read_dir().with_context(|| format!("cannot read {}", root.display()))?;
    let names = entries.flatten().map(|entry| entry.file_name());
    let mut versions: Vec<u32> =
        names.filter_map(|name| parse_version_directory(name.to_str()?)).collect();
    versions.sort_unstable();
    Ok(versions)
}

pub fn format_library_name(library: &str, extension: &str) -> String {
    format!("libclang_rt.{library}-{ARCHITECTURE}.{extension}")
}

/// The path of a file within clang's own `resource_directory`: in the layout of LLVM's releases if
/// it is there, else in that of Debian and conda-forge.
pub fn find_clang_library(resource_directory: &Path, name: &str, extension: &str) -> PathBuf {
    let per_target = PathBuf::from(format!("lib/{TRIPLE}/{name}.{extension}"));
    if resource_directory.join(&per_target).exists() {
        return per_target;
    }
    format!("{LIBRARY_DIRECTORY}/{name}-{ARCHITECTURE}.{extension}").into()
}

/// Links clang's headers and libraries into every resource directory of `version_directory`.
/// `clang_resources` is absolute, or relative to `version_directory`.
pub fn link_clang_resources(version_directory: &Path, clang_resources: &Path) -> Result<()> {
    for directory in ResourceDirectory::list_all() {
        let root = version_directory.join(directory.path());
        std::fs::create_dir_all(root.join(LIBRARY_DIRECTORY))?;
        for name in ["include", "share"] {
            replace_link(&Path::new("../..").join(clang_resources).join(name), &root.join(name))?;
        }
        for (name, extension) in CLANG_LIBRARIES {
            let file =
                find_clang_library(&version_directory.join(clang_resources), name, extension);
            let link = root.join(format!("{LIBRARY_DIRECTORY}/{name}-{ARCHITECTURE}.{extension}"));
            replace_link(&Path::new("../../../..").join(clang_resources).join(file), &link)?;
        }
    }
    Ok(())
}

/// Creates the [`COMMAND_LINKS`] in the directory that holds `prustsan-cc`.
pub fn link_commands(directory: &Path) -> std::io::Result<()> {
    for name in COMMAND_LINKS {
        let link = directory.join(format!("prustsan-{name}"));
        if !link.is_symlink() {
            std::os::unix::fs::symlink("prustsan-cc", link)?;
        }
    }
    Ok(())
}

/// Makes `link` a symbolic link to `target`, whatever file it was.
pub fn replace_link(target: &Path, link: &Path) -> Result<()> {
    if link.symlink_metadata().is_ok() {
        std::fs::remove_file(link)?;
    }
    std::os::unix::fs::symlink(target, link)
        .with_context(|| format!("cannot create the link {}", link.display()))
}
