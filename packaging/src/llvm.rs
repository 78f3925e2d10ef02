//! The versions of LLVM to build for, as `scripts/llvm.sh` finds them.

use std::path::PathBuf;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::cargo::get_workspace_root;

pub struct Versions {
    pub all: Vec<u32>,
    /// Unversioned paths serve this one, and the runtimes take UBSan and the demangler from it.
    pub default: u32,
}

impl Versions {
    /// `selection` has the syntax of the variable `LLVM`. An empty one selects each installed clang.
    pub fn select(selection: &str) -> Result<Versions> {
        let all = run_script(&["versions"], selection)?;
        Ok(Versions {
            all: all.split(' ').map(str::parse).collect::<Result<_, _>>()?,
            default: run_script(&["default"], selection)?.parse()?,
        })
    }
}

/// Where clang `major` is installed, or else where Debian would install it.
pub fn find_prefix(major: u32) -> Result<PathBuf> {
    run_script(&["prefix", &major.to_string()], "").map(PathBuf::from)
}

/// The `llvm-config` of version `major`. Missing headers are fetched.
pub fn find_config(major: u32) -> Result<PathBuf> {
    run_script(&["config", &major.to_string()], "").map(PathBuf::from)
}

fn run_script(arguments: &[&str], selection: &str) -> Result<String> {
    let (shell, script) = (Shell::new()?, get_workspace_root().join("scripts/llvm.sh"));
    Ok(cmd!(shell, "{script} {arguments...}").env("LLVM", selection).read()?)
}
