//! Makes a freestanding static library of LLVM's Itanium demangler, with one global symbol.

use anyhow::Result;
use xshell::{Shell, cmd};

/// `llvm::itaniumDemangle(std::string_view, bool)`.
const ENTRY_POINT: &str = "_ZN4llvm15itaniumDemangleESt17basic_string_viewIcSt11char_traitsIcEEb";
const EXPORTED_NAME: &str = "prustsan_itanium_demangle";

/// Imports that `src/support.rs` replaces, and the suffix of each replacement.
const IMPORTS: [(&str, &str); 8] = [
    ("malloc", "malloc"),
    ("realloc", "realloc"),
    ("free", "free"),
    ("_Znwm", "malloc"),
    ("_ZdlPvm", "free"),
    ("_ZSt9terminatev", "terminate"),
    ("_ZTVN10__cxxabiv117__class_type_infoE", "type_info"),
    ("_ZTVN10__cxxabiv120__si_class_type_infoE", "type_info"),
];

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-env-changed=LLVM");
    println!("cargo::rerun-if-env-changed=LLVM_CONFIG");
    let shell = Shell::new()?;
    let output_directory = shell.var("OUT_DIR")?;
    shell.change_dir(&output_directory);
    let script = shell.var("CARGO_MANIFEST_DIR")? + "/../../scripts/llvm.sh";
    let major_version = match cfg!(feature = "llvm19") {
        true => "19".into(),
        false => cmd!(shell, "{script} default").read()?,
    };
    let llvm_config = cmd!(shell, "{script} config {major_version}").read()?;
    let library_directory = cmd!(shell, "{llvm_config} --libdir").read()?;

    let flags = ["--relocatable", "--gc-sections", "--force-group-allocation", "--strip-debug"];
    let archive = format!("{library_directory}/libLLVMDemangle.a");
    cmd!(shell, "ld {flags...} --undefined={ENTRY_POINT} {archive} -o itanium.o").run()?;
    // objcopy gives no two symbols the same name in one run.
    for (import, suffix) in IMPORTS {
        let rename = format!("--redefine-sym={import}=prustsan_demangler_{suffix}");
        cmd!(shell, "objcopy {rename} itanium.o").run()?;
    }
    let rename = format!("--redefine-sym={ENTRY_POINT}={EXPORTED_NAME}");
    cmd!(shell, "objcopy {rename} --keep-global-symbol={EXPORTED_NAME} itanium.o").run()?;
    cmd!(shell, "ar crs libitanium.a itanium.o").run()?;
    println!("cargo::rustc-link-search=native={output_directory}");
    println!("cargo::rustc-link-lib=static=itanium");
    Ok(())
}
