//! Resource directories in which clang finds our runtimes under the names of its own.
//!
//! Clang then decides, as it always does, which commands link a runtime and where it goes.

use anyhow::Result;
use prustsan_abi::Mode;
use xshell::{Shell, cmd};

use crate::layout::{
    LIBRARY_DIRECTORY, PLUGIN, ResourceDirectory, Runtime, format_library_name,
    get_stock_library_names, replace_link,
};

/// The directory of the runtimes, relative to a [`LIBRARY_DIRECTORY`].
const RUNTIMES: &str = "../../../../../runtime";

/// Writes the archives and configuration files of `mode`. `shell` is in a version's directory.
pub fn add_mode(shell: &Shell, mode: Mode) -> Result<()> {
    let is_combined = mode == Mode::AddressThread;
    for directory in ResourceDirectory::list_all().filter(|it| it.is_combined == is_combined) {
        let runtimes = || Runtime::list_variants(mode, directory.with_ubsan);
        if directory.with_names {
            runtimes().try_for_each(|runtime| write_configuration(shell, runtime, directory))?;
        }
        let _guard = shell.push_dir(directory.path().join(LIBRARY_DIRECTORY));
        // Our own interceptors call a fuzzer's hooks, and must not be replaced by libFuzzer's.
        write_archive(shell, "fuzzer_interceptors", &[])?;
        // Its object is in each mode's C++ archive, where clang 19 expects it.
        write_archive(shell, "ubsan_standalone_cxx", &[])?;
        write_archive(shell, "stats", &["stats"])?;
        for runtime in runtimes() {
            for library in get_stock_library_names(runtime) {
                write_runtime_archives(shell, runtime, directory, library)?;
            }
        }
    }
    Ok(())
}

fn write_runtime_archives(
    shell: &Shell,
    runtime: Runtime,
    directory: ResourceDirectory,
    library: &str,
) -> Result<()> {
    let name = runtime.mode.name();
    let marker: &[&str] = if runtime.is_leak_only { &["leak"] } else { &[] };
    let (ubsan, ubsan_cxx): (&[&str], &[&str]) =
        if directory.with_ubsan { (&["ubsan"], &["ubsan_cxx"]) } else { (&[], &[]) };
    write_archive(shell, library, &[&[name], marker, ubsan].concat())?;
    if directory.with_names {
        let archive = format_library_name(library, "a");
        cmd!(shell, "ar rsT {archive} {RUNTIMES}/{name}-names.o").quiet().run()?;
    }
    write_archive(shell, &format!("{library}_cxx"), ubsan_cxx)?;
    write_archive(shell, &format!("{library}_static"), &[])?;
    write_archive(shell, &format!("{library}-preinit"), &[])?;

    let link = shell.current_dir().join(format_library_name(library, "so"));
    replace_link(format!("{RUNTIMES}/libprustsan-{name}.so").as_ref(), &link)
}

/// Writes a thin archive, which only names its `objects`, and the list of their exports. Without a
/// list, clang would export every symbol of the program.
fn write_archive(shell: &Shell, library: &str, objects: &[&str]) -> Result<()> {
    let archive = format_library_name(library, "a");
    let members = objects.iter().map(|object| format!("{RUNTIMES}/{object}.o"));
    shell.remove_path(&archive)?;
    cmd!(shell, "ar rcsT {archive} {members...}").quiet().run()?;

    // The syntax has no empty list.
    let mut list = "{\n  __prustsan_*;\n".to_owned();
    for object in objects {
        let exports = shell.read_file(format!("{RUNTIMES}/{object}.exports"))?;
        list.extend(exports.lines().map(|name| format!("  {name};\n")));
    }
    Ok(shell.write_file(format_library_name(library, "a.syms"), list + "};\n")?)
}

fn write_configuration(
    shell: &Shell,
    runtime: Runtime,
    directory: ResourceDirectory,
) -> Result<()> {
    // Clang's driver refuses a second sanitizer with shadow memory, but its front end does not.
    let sanitizers = runtime.sanitizers().replace(',', " -Xclang -fsanitize=");
    let mut text =
        format!("-fsanitize={sanitizers}\n-resource-dir=<CFGDIR>/{}\n", directory.path().display());
    if !runtime.is_leak_only {
        text += &format!("-fpass-plugin=<CFGDIR>/{PLUGIN}\n");
    }
    if runtime.mode == Mode::Hwaddress {
        text += "# Globals' addresses carry no tag in the top byte.\n";
        text += "-Xclang -target-feature -Xclang -tagged-globals\n";
        text += "# As in address mode, the optimizer keeps a bad use of a block from `new`.\n";
        text += "-fno-assume-sane-operator-new\n";
    }
    Ok(shell.write_file(runtime.configuration_name(), text)?)
}
