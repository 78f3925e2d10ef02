//! Compiles the C++ shim against the headers of the LLVM that will load the plugin.

use std::path::Path;
use std::process::{Command, exit};
use std::{env, fs};

/// The versions that have a cargo feature `llvmN`.
const SUPPORTED_MAJORS: [u32; 5] = [19, 20, 21, 22, 23];
/// The `cfg` names of `llvm::version`, each with the first version that has it.
const CAPABILITIES: [(&str, u32); 2] = [("llvm_has_ptrtoaddr", 22), ("llvm_has_split_branch", 23)];
const CPP_DIRECTORIES: [&str; 2] = ["src/llvm/shim", "src/passes"];

fn query_llvm_config(llvm_config: &str, flag: &str) -> Option<String> {
    let output = Command::new(llvm_config).arg(flag).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// The include directory of the first `llvm-config` that has the right version and its headers.
fn find_headers(major: u32) -> Option<String> {
    let candidates = match env::var("LLVM_CONFIG") {
        Ok(chosen) => vec![chosen],
        Err(_) => vec![format!("llvm-config-{major}"), "llvm-config".to_owned()],
    };
    let prefix = format!("{major}.");
    candidates
        .iter()
        .filter(|tool| {
            query_llvm_config(tool, "--version").is_some_and(|version| version.starts_with(&prefix))
        })
        .filter_map(|tool| query_llvm_config(tool, "--includedir"))
        .find(|headers| Path::new(headers).join("llvm/Passes/PassBuilder.h").exists())
}

fn main() {
    println!("cargo::rerun-if-env-changed=LLVM_CONFIG");
    let is_enabled = |major: &u32| env::var_os(format!("CARGO_FEATURE_LLVM{major}")).is_some();
    let major = SUPPORTED_MAJORS.into_iter().find(is_enabled).expect("an llvmN feature is enabled");
    for (name, first_major) in CAPABILITIES {
        println!("cargo::rustc-check-cfg=cfg({name})");
        if major >= first_major {
            println!("cargo::rustc-cfg={name}");
        }
    }
    println!("cargo::rustc-env=LLVM_MAJOR={major}");
    let Some(headers) = find_headers(major) else {
        eprintln!(
            "prustsan needs LLVM {major}'s headers: install llvm-{major}-dev, \
             or set LLVM_CONFIG to that version's llvm-config"
        );
        exit(1);
    };
    let sources = CPP_DIRECTORIES
        .into_iter()
        .flat_map(|directory| fs::read_dir(directory).expect("the directory is in the package"))
        .map(|entry| entry.expect("the directory is readable").path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "cpp"))
        .inspect(|path| println!("cargo::rerun-if-changed={}", path.display()));
    cc::Build::new()
        .cpp(true)
        .std("c++17")
        .opt_level(1)
        .debug(false)
        .define("NDEBUG", None)
        .flags(["-fno-rtti", "-fno-exceptions", "-isystem", &headers])
        .files(sources)
        .compile("shim");
}
