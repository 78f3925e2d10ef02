//! Shared libraries' variables that have an interceptor's name, such as `int shutdown`.
//!
//! A linker prefers even a weak function in an object to a variable in a shared library. So a link
//! that has such a library must do without that interceptor's name.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use object::read::elf::{FileHeader, Sym};
use object::{Endianness, ReadCache, elf};
use tempfile::{NamedTempFile, TempPath};

/// The global symbols in the table of `table_type` that `path` defines with one of `symbol_types`.
/// `None` if the file is not ELF, as a linker script is not.
fn read_definitions(
    path: &Path,
    table_type: elf::SectionType,
    symbol_types: &[elf::SymbolType],
) -> Option<BTreeSet<String>> {
    let file = &ReadCache::new(File::open(path).ok()?);
    let header = elf::FileHeader64::<Endianness>::parse(file).ok()?;
    let endian = header.endian().ok()?;
    let table = header.sections(endian, file).ok()?.symbols(endian, file, table_type).ok()?;
    let symbols = table.iter().filter(|symbol| {
        symbol_types.contains(&symbol.st_type())
            && !symbol.is_local()
            && !symbol.is_undefined(endian)
    });
    let names = symbols.filter_map(|symbol| table.symbol_name(endian, symbol).ok());
    Some(names.map(|name| String::from_utf8_lossy(name).into_owned()).collect())
}

/// A copy of the object `names` without the functions that `libraries` define as variables, or
/// `None` if there are none.
pub fn remove_conflicting_names(names: &Path, libraries: &[PathBuf]) -> Result<Option<TempPath>> {
    let variable_types = [elf::STT_OBJECT, elf::STT_TLS];
    let variables =
        libraries.iter().filter_map(|it| read_definitions(it, elf::SHT_DYNSYM, &variable_types));
    let variables: BTreeSet<String> = variables.flatten().collect();
    if variables.is_empty() {
        return Ok(None);
    }
    let functions = read_definitions(names, elf::SHT_SYMTAB, &[elf::STT_FUNC])
        .with_context(|| format!("cannot read {}", names.display()))?;
    let conflicts = functions.intersection(&variables);
    let options: Vec<_> = conflicts.map(|name| format!("--localize-symbol={name}")).collect();
    if options.is_empty() {
        return Ok(None);
    }
    let copy = NamedTempFile::with_suffix(".o")?.into_temp_path();
    let status = Command::new("objcopy").args(&options).arg(names).arg(&copy).status();
    let status = status.context("cannot run objcopy (install binutils)")?;
    ensure!(status.success(), "objcopy {} failed with {status}", options.join(" "));
    Ok(Some(copy))
}
