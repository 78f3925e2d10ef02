//! Reads and rewrites the global symbols of objects, through binutils.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::target::BFD_OPTION;

pub type SymbolSet = BTreeSet<String>;

pub fn read_defined_symbols(shell: &Shell, file: &Path) -> Result<SymbolSet> {
    let nm = cmd!(shell, "nm {BFD_OPTION} --quiet --extern-only --just-symbols");
    Ok(nm.arg("--defined-only").arg(file).read()?.lines().map(str::to_owned).collect())
}

/// One objcopy option for each name.
pub fn format_options<'a>(
    option: &str,
    names: impl IntoIterator<Item = &'a String>,
) -> Vec<String> {
    names.into_iter().map(|name| format!("{option}={name}")).collect()
}
