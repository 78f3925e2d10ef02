//! Finds the directory that holds the plugins and the runtimes. [`layout`] describes it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use prustsan_abi::Mode;
use prustsan_packaging::layout::{self, PLUGIN, RUNTIME_DIRECTORY, Runtime};

static EMBEDDED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/package.tar.gz"));

pub struct Installation(PathBuf);

impl Installation {
    /// `lib/prustsan` in cargo's output or in an installation, else the embedded copy.
    pub fn find() -> Result<Installation> {
        let executable = std::env::current_exe().context("cannot find this command's own path")?;
        let parents = executable.ancestors().skip(1).take(2);
        let directory = parents.map(|path| path.join("lib/prustsan")).find(|path| path.is_dir());
        directory.map_or_else(|| unpack_embedded(&executable), Ok).map(Installation)
    }

    /// The major versions of clang that have a plugin, in ascending order.
    pub fn list_versions(&self) -> Result<Vec<u32>> {
        layout::list_versions(&self.0)
    }

    pub fn version_directory(&self, llvm_major: u32) -> VersionDirectory {
        VersionDirectory(self.0.join(layout::format_version_directory(llvm_major)))
    }

    /// The unversioned paths, which serve the default version.
    pub fn default_directory(&self) -> VersionDirectory {
        VersionDirectory(self.0.clone())
    }

    /// The object that gives interceptors the names of libc's functions.
    pub fn names_object(&self, mode: Mode) -> PathBuf {
        self.runtime_directory().join(format!("{}-names.o", mode.name()))
    }

    /// The linker options that send a static C++ library's calls to interceptors.
    pub fn wrap_options(&self, mode: Mode) -> PathBuf {
        self.runtime_directory().join(format!("{}.wraps", mode.name()))
    }

    /// The directory of the runtimes' objects and shared libraries.
    pub fn runtime_directory(&self) -> PathBuf {
        self.0.join(RUNTIME_DIRECTORY)
    }
}

/// The files for one version of clang.
pub struct VersionDirectory(pub PathBuf);

impl VersionDirectory {
    pub fn plugin(&self) -> PathBuf {
        self.0.join(PLUGIN)
    }

    pub fn configuration(&self, runtime: Runtime) -> PathBuf {
        self.0.join(runtime.configuration_name())
    }

    /// The directory for clang's `-resource-dir`. Without names, the link must have
    /// [`Installation::names_object`] among its inputs.
    pub fn resource_directory(&self, runtime: Runtime, with_names: bool) -> PathBuf {
        self.0.join(runtime.resource_directory(with_names).path())
    }

    /// The archive that clang would link from the resource directory.
    pub fn archive(&self, runtime: Runtime) -> PathBuf {
        let library = layout::get_stock_library_names(runtime)[0];
        let directory = self.resource_directory(runtime, true).join(layout::LIBRARY_DIRECTORY);
        directory.join(layout::format_library_name(library, "a"))
    }
}

/// Completes a `cargo install`, once for each build, and returns the unpacked directory.
fn unpack_embedded(executable: &Path) -> Result<PathBuf> {
    // Cargo installs no links. Where this fails, `prustsan c++` still works.
    _ = executable.parent().map(layout::link_commands);
    ensure!(!EMBEDDED.is_empty(), "this build lacks the plugin: run `cargo build --release`");
    get_cached_directory(env!("PRUSTSAN_PACKAGE_HASH"), |directory| {
        Ok(tar::Archive::new(flate2::read::GzDecoder::new(EMBEDDED)).unpack(directory)?)
    })
}

/// The directory `name` in the user's cache. If it does not exist, `populate` fills a new one.
pub fn get_cached_directory(
    name: &str,
    populate: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    const ADVICE: &str = "set XDG_CACHE_HOME to a writable directory";
    let cache = dirs::cache_dir().context(ADVICE)?.join("prustsan");
    let directory = cache.join(name);
    let create = || -> Result<()> {
        std::fs::create_dir_all(&cache)?;
        let temporary = tempfile::tempdir_in(&cache)?;
        populate(temporary.path())?;
        // In a parallel build, another compiler may have created it meanwhile.
        match std::fs::rename(&temporary, &directory) {
            Err(error) if !directory.is_dir() => Err(error.into()),
            _ => Ok(()),
        }
    };
    if !directory.is_dir() {
        create().with_context(|| format!("cannot create {} ({ADVICE})", directory.display()))?;
    }
    Ok(directory)
}
