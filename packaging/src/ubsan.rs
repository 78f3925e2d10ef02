//! Adapts clang's own UBSan runtime to run beside ours. It also holds the default callbacks of
//! `-fsanitize-coverage`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::layout::find_clang_library;

/// Signals and start-up are ours. Without these members UBSan starts at its first report.
const EXCLUDED_MEMBERS: [&str; 3] = [
    "ubsan_init_standalone.cpp.o",
    "ubsan_init_standalone_preinit.cpp.o",
    "ubsan_signals_standalone.cpp.o",
];

/// A member of the archive, a symbol that it imports, and its replacement in `ubsan_shim.c`.
const REDIRECTIONS: [(&str, &str, &str); 10] = [
    ("sanitizer_file", "_ZN11__sanitizer10ReportFile5WriteEPKcm", "write"),
    ("sanitizer_symbolizer_posix_libcdep", "__cxa_demangle", "demangle"),
    ("sanitizer_termination", "_ZN11__sanitizer14internal__exitEi", "die"),
    ("sanitizer_termination", "_ZN11__sanitizer5AbortEv", "die"),
    ("ubsan_diag", "_ZN11__sanitizer18BufferedStackTrace6UnwindEjmmPvmmb", "finish_report"),
    ("ubsan_diag", "_ZN11__sanitizer18SuppressionContext13ParseFromFileEPKc", "parse_suppressions"),
    ("ubsan_diag", "_ZN11__sanitizer26GetThreadStackTopAndBottomEbPmS0_", "skip"),
    ("ubsan_diag", "_ZNK11__sanitizer10StackTrace5PrintEv", "skip"),
    ("ubsan_flags", "_ZN11__sanitizer10FlagParser18ParseStringFromEnvEPKc", "parse_options"),
    ("ubsan_init", "__sanitizer_set_report_path", "skip"),
];

/// Our runtime's `__sanitizer_*` functions override UBSan's. It also calls the program's
/// `__sanitizer_on_print` for UBSan's text, so UBSan must not.
const SYMBOL_OPTIONS: [&str; 3] = [
    "--wildcard",
    "--weaken-symbol=__sanitizer_*",
    "--redefine-sym=__sanitizer_on_print=prustsan_ubsan_on_print",
];

const EXPORTS: &str = "__ubsan_*\n__sanitizer_*\n__sancov_*\n";

/// Writes `runtime/ubsan{,_cxx}.{o,exports}`, and both parts as a shared library.
pub fn adapt_runtime(shell: &Shell, clang_resources: &Path) -> Result<()> {
    let clang_resources = shell.current_dir().join(clang_resources);
    let scratch = shell.create_temp_dir()?;
    let directory = scratch.path().join("ubsan");
    let cxx_directory = scratch.path().join("ubsan_cxx");
    extract_members(shell, &clang_resources, "libclang_rt.ubsan_standalone", &directory)?;
    extract_members(shell, &clang_resources, "libclang_rt.ubsan_standalone_cxx", &cxx_directory)?;

    EXCLUDED_MEMBERS.iter().try_for_each(|name| shell.remove_path(directory.join(name)))?;
    for (member, symbol, replacement) in REDIRECTIONS {
        let object = directory.join(format!("{member}.cpp.o"));
        let imports = cmd!(shell, "nm --undefined-only --just-symbols {object}").read()?;
        ensure!(
            imports.lines().any(|import| import == symbol),
            "this version of UBSan is not supported: its {member} does not import {symbol}"
        );
        cmd!(shell, "objcopy --redefine-sym={symbol}=prustsan_{replacement} {object}")
            .quiet()
            .run()?;
    }
    let shim = directory.join("shim.o");
    let compile = cmd!(shell, "llvm/bin/clang -std=c2x -O2 -fPIC -xc -c - -o {shim}");
    compile.stdin(include_str!("ubsan_shim.c")).quiet().run()?;

    for name in ["ubsan", "ubsan_cxx"] {
        let objects: Vec<PathBuf> = shell.read_dir(scratch.path().join(name))?;
        cmd!(shell, "ld --relocatable {objects...} -o runtime/{name}.o").quiet().run()?;
        cmd!(shell, "objcopy --strip-debug {SYMBOL_OPTIONS...} runtime/{name}.o").quiet().run()?;
        shell.write_file(format!("runtime/{name}.exports"), EXPORTS)?;
    }

    let _guard = shell.push_dir("runtime");
    let shared = ["-shared", "-Wl,-soname,libprustsan-ubsan.so", "-o", "libprustsan-ubsan.so"];
    Ok(cmd!(shell, "../llvm/bin/clang++ {shared...} ubsan.o ubsan_cxx.o").quiet().run()?)
}

/// Unpacks clang's archive `name` into a new `directory`.
fn extract_members(shell: &Shell, resources: &Path, name: &str, directory: &Path) -> Result<()> {
    let archive = resources.join(find_clang_library(resources, name, "a"));
    let _guard = shell.push_dir(shell.create_dir(directory)?);
    (cmd!(shell, "ar x {archive}").quiet().run())
        .context("clang's runtime libraries are missing: `make packages` installs them")
}
