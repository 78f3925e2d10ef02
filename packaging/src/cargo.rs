//! Runs cargo on the plugin and the runtimes, which need profiles of their own.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use prustsan_abi::Mode;

use crate::layout::PLUGIN;
use crate::llvm;
use crate::target::TRIPLE;

/// Stack walks and exceptions pass through a runtime's frames, in executables and libraries.
const RUNTIME_FLAGS: &str =
    "-Cforce-frame-pointers=yes -Cforce-unwind-tables=yes -Crelocation-model=pic";

/// The plugin must load into an LLVM that lacks some of its imports, in order to report that.
/// That includes inkwell's imports, so the flag applies to dependencies too.
const LAZY_BINDING: &str = "-Crelro-level=partial";

pub fn get_workspace_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("this package is in a workspace")
}

pub struct Cargo {
    pub target_directory: PathBuf,
    /// Optimize little, so that a rebuild is fast.
    pub is_quick: bool,
}

impl Cargo {
    /// Returns the plugin's path, which is the same for every `llvm_major`.
    pub(crate) fn build_plugin(&self, llvm_major: u32) -> Result<PathBuf> {
        let (profile, directory) =
            if self.is_quick { ("dev", "debug") } else { ("release", "release") };
        let mut command = self.create_command("plugin", profile, llvm_major)?;
        command.args(["--no-default-features", &format!("--features=llvm{llvm_major}")]);
        command.env("RUSTFLAGS", LAZY_BINDING);
        ensure!(command.status()?.success(), "the plugin for LLVM {llvm_major} did not build");
        Ok(self.target_directory.join(directory).join(PLUGIN))
    }

    /// Returns the path of a static library, which has the demangler of `llvm_major`.
    pub(crate) fn build_runtime(&self, mode: Mode, llvm_major: u32) -> Result<PathBuf> {
        let (name, profile) =
            (mode.name(), if self.is_quick { "runtime-quick" } else { "runtime" });
        let mut command = self.create_command(name, profile, llvm_major)?;
        command.args(["--lib", "--crate-type=staticlib", "--target", TRIPLE]);
        command.env("RUSTFLAGS", RUNTIME_FLAGS);
        ensure!(command.status()?.success(), "the {name} runtime did not build");
        let library = format!("libprustsan_{}.a", name.replace('-', "_"));
        Ok(self.target_directory.join(TRIPLE).join(profile).join(library))
    }

    fn create_command(&self, package: &str, profile: &str, llvm_major: u32) -> Result<Command> {
        let mut command = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
        command.current_dir(get_workspace_root()).arg("rustc");
        command.args(["--package", &format!("prustsan-{package}"), "--profile", profile]);
        command.arg("--target-dir").arg(&self.target_directory);
        command.env("LLVM", llvm_major.to_string());
        command.env("LLVM_CONFIG", llvm::find_config(llvm_major)?);
        // These describe an outer cargo's build.
        command.env_remove("CARGO_ENCODED_RUSTFLAGS").env_remove("RUSTC_WORKSPACE_WRAPPER");
        for (name, _) in std::env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"CARGO_FEATURE_") {
                command.env_remove(name);
            }
        }
        Ok(command)
    }
}
