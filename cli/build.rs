//! Builds `lib/prustsan` beside the commands, and archives it for embedding: `cargo install` keeps
//! nothing but executables.

use std::env;
use std::fs::File;
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use prustsan_abi::Mode;
use prustsan_packaging::layout::{PLUGIN, link_commands, replace_link};
use prustsan_packaging::{Cargo, Package, Versions, get_workspace_root};

fn main() -> Result<()> {
    let output_directory = PathBuf::from(env::var_os("OUT_DIR").context("cargo sets OUT_DIR")?);
    // Cargo does not tell a build script where the executables go. If they go elsewhere, as under
    // `build.build-dir`, they use the embedded copy.
    let build_directory = output_directory.ancestors().find(|path| path.ends_with("build"));
    let profile_directory = build_directory.and_then(Path::parent).unwrap_or(&output_directory);
    link_commands(profile_directory)?;

    let archive = output_directory.join("package.tar.gz");
    let file = File::create(&archive)?;
    // For `make dev` and clippy, which need no embedded package.
    println!("cargo::rerun-if-env-changed=PRUSTSAN_COMMANDS_ONLY");
    if env::var_os("PRUSTSAN_COMMANDS_ONLY").is_none() {
        let directory = profile_directory.join("lib/prustsan");
        build_package(&directory, profile_directory.with_file_name("package"))?;
        replace_link(&Path::new("lib/prustsan").join(PLUGIN), &profile_directory.join(PLUGIN))?;
        write_archive(&directory, file)?;
    }

    let mut hasher = DefaultHasher::new();
    hasher.write(&std::fs::read(archive)?);
    println!("cargo::rustc-env=PRUSTSAN_PACKAGE_HASH={:016x}", hasher.finish());
    Ok(())
}

fn build_package(directory: &Path, target_directory: PathBuf) -> Result<()> {
    for source in ["src", "build.rs", "runtime", "Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={}", get_workspace_root().join(source).display());
    }
    println!("cargo::rerun-if-env-changed=LLVM");
    println!("cargo::rerun-if-env-changed=LLVM_CONFIG");
    let selection =
        if cfg!(feature = "llvm19") { "19".into() } else { env::var("LLVM").unwrap_or_default() };
    let cargo = Cargo { target_directory, is_quick: false };
    let package = Package::new(directory, cargo, Versions::select(&selection)?)?;
    package.add_plugins()?;
    Mode::ALL.into_iter().try_for_each(|mode| package.add_runtime(mode))
}

fn write_archive(directory: &Path, file: File) -> Result<()> {
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(file, Default::default()));
    archive.follow_symlinks(false);
    archive.mode(tar::HeaderMode::Deterministic);
    archive.append_dir_all(".", directory)?;
    archive.into_inner()?.finish()?;
    Ok(())
}
