//! The LLVM under test: that of `PRUSTSAN_CLANG`, a path, or else the build's default version.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::{create_command, get_bin_directory};

pub fn get_clang() -> PathBuf {
    let selected = std::env::var_os("PRUSTSAN_CLANG").filter(|path| !path.is_empty());
    selected.map_or_else(|| get_bin_directory().join("lib/prustsan/llvm/bin/clang"), PathBuf::from)
}

pub fn get_plugin() -> PathBuf {
    get_bin_directory().join(format!("lib/prustsan/llvm-{}/libprustsan.so", get_major_version()))
}

/// The directory that holds clang, opt and FileCheck.
pub fn get_tool_directory() -> PathBuf {
    let clang = get_clang().canonicalize().expect("PRUSTSAN_CLANG is the path of a file");
    clang.parent().map(Path::to_owned).expect("a file is in a directory")
}

pub fn create_tool_command(name: &str) -> Command {
    create_command(get_tool_directory().join(name))
}

/// `opt` with the plugin loaded.
pub fn create_opt_command() -> Command {
    let mut opt = create_tool_command("opt");
    opt.arg("-load-pass-plugin").arg(get_plugin());
    opt
}

pub fn get_major_version() -> u32 {
    static VERSION: LazyLock<u32> = LazyLock::new(|| {
        let output = create_tool_command("clang").arg("-dumpversion").output().expect("clang runs");
        let version = String::from_utf8_lossy(&output.stdout);
        version.split('.').next().and_then(|major| major.parse().ok()).expect("a version")
    });
    *VERSION
}
