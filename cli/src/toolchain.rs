//! Chooses the clang to run, and the installation's files for it.

use std::ffi::{OsStr, OsString};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use prustsan_packaging::get_clang_resources;
use prustsan_packaging::layout::{self, LLVM_LINK, RUNTIME_DIRECTORY};
use walkdir::WalkDir;

use crate::installation::{Installation, VersionDirectory, get_cached_directory};

const CLANG_VARIABLE: &str = "PRUSTSAN_CLANG";

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    C,
    Cxx,
}

impl Language {
    pub fn driver_option(self) -> &'static str {
        match self {
            Language::C => "--driver-mode=gcc",
            Language::Cxx => "--driver-mode=g++",
        }
    }
}

pub struct Toolchain {
    pub clang: PathBuf,
    pub major_version: u32,
    /// Clang's own, with its headers and libraries.
    pub resource_directory: PathBuf,
}

impl Toolchain {
    /// The clang that `PRUSTSAN_CLANG` names, else the newest one that `installation` serves.
    pub fn find(installation: &Installation) -> Result<Toolchain> {
        let versions = installation.list_versions()?;
        if let Some(name) = get_selected_clang() {
            let describe = || format!("{CLANG_VARIABLE}={}", name.display());
            let clang = find_program(&name).context("no such program").with_context(describe)?;
            return Toolchain::new(installation, &versions, clang).with_context(describe);
        }
        for &major in versions.iter().rev() {
            let linked = get_linked_clang(installation, major);
            if let Some(clang) = linked.or_else(|| find_program(format!("clang-{major}").as_ref()))
            {
                return Toolchain::new(installation, &versions, clang);
            }
        }
        bail!(
            "cannot find clang {}: install it, or set {CLANG_VARIABLE} to its path",
            format_versions(&versions)
        )
    }

    fn new(installation: &Installation, versions: &[u32], clang: PathBuf) -> Result<Toolchain> {
        let executable = clang.canonicalize()?;
        ensure!(!executable.ends_with("prustsan-cc"), "this is prustsan's wrapper, not clang");
        // Starting clang takes as long as compiling a small file, so a linked one is not asked.
        for &major_version in versions {
            let linked = get_linked_clang(installation, major_version);
            let resource_directory = get_linked_resources(installation, major_version);
            if linked.is_some_and(|path| is_same_file(&path, &clang)) && resource_directory.is_dir()
            {
                return Ok(Toolchain { clang, major_version, resource_directory });
            }
        }
        let output = Command::new(&clang).arg("-print-resource-dir").output();
        let output = output.with_context(|| format!("cannot run {}", clang.display()))?;
        let resource_directory = PathBuf::from(OsStr::from_bytes(output.stdout.trim_ascii()));
        let major_version = (resource_directory.file_prefix())
            .and_then(|name| name.to_str()?.parse().ok())
            .with_context(|| format!("{} is not clang", clang.display()))?;
        ensure!(
            versions.contains(&major_version),
            "{} is clang {major_version}, but this installation is for clang {}; \
             `make install LLVM=...` builds for any of 19 to 23",
            clang.display(),
            format_versions(versions)
        );
        Ok(Toolchain { clang, major_version, resource_directory })
    }

    pub fn create_command(&self, language: Language) -> Command {
        let mut command = Command::new(&self.clang);
        command.arg(language.driver_option());
        command
    }

    /// This version's `name`, such as `llvm-ar`: beside clang, or else on the path.
    pub fn find_tool(&self, name: &str) -> Option<PathBuf> {
        let sibling = self.clang.canonicalize().ok()?.with_file_name(name);
        let versioned = format!("{name}-{}", self.major_version);
        [sibling.as_os_str(), versioned.as_ref(), name.as_ref()].into_iter().find_map(find_program)
    }

    /// The installation's directory for this version. If that links to another clang's headers and
    /// libraries, or to none, the result is a directory of links in the user's cache.
    pub fn prepare_directory(&self, installation: &Installation) -> Result<VersionDirectory> {
        let installed = installation.version_directory(self.major_version);
        let linked_resources = get_linked_resources(installation, self.major_version);
        if is_same_file(&linked_resources, &self.resource_directory) {
            return Ok(installed);
        }
        let mut hasher = DefaultHasher::new();
        let modification_time = installed.0.metadata()?.modified()?;
        (&installed.0, modification_time, &self.resource_directory).hash(&mut hasher);
        let name = layout::format_version_directory(self.major_version);
        let root = get_cached_directory(&format!("links-{:016x}", hasher.finish()), |root| {
            symlink(installation.runtime_directory(), root.join(RUNTIME_DIRECTORY))?;
            link_files(&installed.0, &root.join(&name))?;
            layout::link_clang_resources(&root.join(&name), &self.resource_directory)
        })?;
        Ok(VersionDirectory(root.join(name)))
    }
}

/// The files for a user who runs clang directly: those for `PRUSTSAN_CLANG` if it is set, else the
/// unversioned ones.
pub fn find_selected_directory(installation: &Installation) -> Result<VersionDirectory> {
    match get_selected_clang() {
        Some(_) => Toolchain::find(installation)?.prepare_directory(installation),
        None => Ok(installation.default_directory()),
    }
}

fn get_selected_clang() -> Option<OsString> {
    std::env::var_os(CLANG_VARIABLE).filter(|name| !name.is_empty())
}

fn get_linked_clang(installation: &Installation, major: u32) -> Option<PathBuf> {
    let prefix = installation.version_directory(major).0.join(LLVM_LINK).canonicalize().ok()?;
    Some(prefix.join("bin/clang")).filter(|clang| clang.is_file())
}

fn get_linked_resources(installation: &Installation, major: u32) -> PathBuf {
    installation.version_directory(major).0.join(get_clang_resources(major))
}

/// `name` is a path, or a file name to look up in `PATH`.
pub fn find_program(name: &OsStr) -> Option<PathBuf> {
    if name.as_bytes().contains(&b'/') {
        return Some(PathBuf::from(name)).filter(|path| path.is_file());
    }
    let search_path = std::env::var_os("PATH")?;
    std::env::split_paths(&search_path).map(|path| path.join(name)).find(|path| path.is_file())
}

fn is_same_file(first: &Path, second: &Path) -> bool {
    first.canonicalize().is_ok_and(|first| second.canonicalize().is_ok_and(|path| path == first))
}

/// Recreates the directories of `source` in `destination`, with a link for each file.
fn link_files(source: &Path, destination: &Path) -> Result<()> {
    for entry in WalkDir::new(source) {
        let entry = entry?;
        let path = destination.join(entry.path().strip_prefix(source)?);
        match entry.file_type().is_dir() {
            true => std::fs::create_dir_all(path)?,
            false => symlink(entry.path(), path)?,
        }
    }
    Ok(())
}

fn format_versions(versions: &[u32]) -> String {
    versions.iter().map(u32::to_string).collect::<Vec<_>>().join(" or ")
}
