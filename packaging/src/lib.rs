//! Builds the plugins and the runtimes into the directory `lib/prustsan`, which [`layout`] describes.

mod cargo;
pub mod layout;
mod llvm;
mod resources;
mod runtime;
mod stats;
mod symbols;
mod target;
mod ubsan;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
pub use cargo::{Cargo, get_workspace_root};
use layout::{LLVM_LINK, PLUGIN, RUNTIME_DIRECTORY, format_version_directory};
pub use llvm::Versions;
use prustsan_abi::Mode;
use symbols::SymbolSet;
use xshell::Shell;

/// The output directory.
pub struct Package {
    /// Its working directory is the output directory.
    shell: Shell,
    cargo: Cargo,
    versions: Versions,
}

impl Package {
    /// Creates the links and adapts clang's runtimes.
    /// Removes the directories of other versions than `versions`.
    pub fn new(directory: &Path, cargo: Cargo, versions: Versions) -> Result<Package> {
        let shell = Shell::new()?;
        shell.change_dir(shell.create_dir(directory)?);
        shell.create_dir(RUNTIME_DIRECTORY)?;
        for major in layout::list_versions(directory)? {
            if !versions.all.contains(&major) {
                shell.remove_path(format_version_directory(major))?;
            }
        }
        let package = Package { shell, cargo, versions };
        let default = package.versions.default;
        let default_prefix = llvm::find_prefix(default)?;
        ensure!(
            default_prefix.join("bin/clang").exists(),
            "clang {default} is missing: `make packages` installs it or says what to install"
        );
        package.create_link(default_prefix, LLVM_LINK)?;
        for &major in &package.versions.all {
            let directory = package.shell.create_dir(format_version_directory(major))?;
            let prefix = match major == default {
                true => Path::new("..").join(LLVM_LINK),
                false => llvm::find_prefix(major)?,
            };
            package.create_link(prefix, directory.join(LLVM_LINK))?;
            layout::link_clang_resources(&directory, &get_clang_resources(major))?;
        }
        runtime::write_leak_marker(&package.shell)?;
        ubsan::adapt_runtime(&package.shell, &get_clang_resources(default))?;
        stats::adapt_runtime(&package.shell, &get_clang_resources(default))?;
        Ok(package)
    }

    pub fn add_plugins(&self) -> Result<()> {
        for &major in &self.versions.all {
            let built = self.cargo.build_plugin(major)?;
            let destination = Path::new(&format_version_directory(major)).join(PLUGIN);
            // A compiler that is running keeps the file that it has mapped.
            self.shell.remove_path(&destination)?;
            self.shell.copy_file(built, destination)?;
        }
        self.link_default_file(PLUGIN)
    }

    pub fn add_runtime(&self, mode: Mode) -> Result<()> {
        let library = self.cargo.build_runtime(mode, self.versions.default)?;
        runtime::link_runtime(&self.shell, mode, &library, self.read_syscall_hooks()?)?;
        for &major in &self.versions.all {
            let _guard = self.shell.push_dir(format_version_directory(major));
            resources::add_mode(&self.shell, mode)?;
        }
        for with_ubsan in [false, true] {
            layout::Runtime::list_variants(mode, with_ubsan)
                .try_for_each(|runtime| self.link_default_file(&runtime.configuration_name()))?;
        }
        self.shell.remove_path("clang")?;
        self.link_default_file("clang")
    }

    /// Every function that clang's header for raw system calls may call.
    fn read_syscall_hooks(&self) -> Result<SymbolSet> {
        let resources = get_clang_resources(self.versions.default);
        let text =
            self.shell.read_file(resources.join("include/sanitizer/linux_syscall_hooks.h"))?;
        let identifiers = text.split(|it: char| it != '_' && !it.is_ascii_alphanumeric());
        let is_hook = |name: &&str| name.starts_with("__sanitizer_") && name.contains("_impl_");
        Ok(identifiers.filter(is_hook).map(str::to_owned).collect())
    }

    /// Gives the default version's file `name` an unversioned path.
    fn link_default_file(&self, name: &str) -> Result<()> {
        let directory = format_version_directory(self.versions.default);
        self.create_link(Path::new(&directory).join(name), name)
    }

    fn create_link(&self, target: impl AsRef<Path>, link: impl AsRef<Path>) -> Result<()> {
        layout::replace_link(target.as_ref(), &self.shell.current_dir().join(link))
    }
}

/// Clang's own resource directory, relative to a directory that has an [`LLVM_LINK`].
pub fn get_clang_resources(llvm_major: u32) -> PathBuf {
    format!("{LLVM_LINK}/lib/clang/{llvm_major}").into()
}
