//! A module's symbols, by address.

use alloc::vec::Vec;

use object::read::elf::Sym;
use object::{NativeEndian, elf};

use super::elf::Elf;

#[derive(Clone, Copy)]
pub struct Symbol {
    pub name: &'static [u8],
    pub address: usize,
    pub size: usize,
    pub is_weak: bool,
}

/// Names are read only for the symbols that are asked for: a large program has megabytes of them.
pub struct SymbolTable {
    sorted: Vec<&'static elf::Sym64<NativeEndian>>,
    names: object::StringTable<'static>,
}

impl SymbolTable {
    /// The full table of the first of `files` that has one, or else the first's exports.
    pub fn new(files: &[&Elf]) -> SymbolTable {
        let mut full = files.iter().map(|file| file.0.elf_symbol_table());
        let table = full.find(|table| !table.is_empty());
        let table = table.unwrap_or_else(|| files[0].0.elf_dynamic_symbol_table());
        let is_addressable = |symbol: &&elf::Sym64<NativeEndian>| {
            [elf::STT_FUNC, elf::STT_GNU_IFUNC, elf::STT_OBJECT].contains(&symbol.st_type())
                && !symbol.is_undefined(NativeEndian)
                && symbol.st_size(NativeEndian) > 0
        };
        let mut sorted: Vec<_> = table.iter().filter(is_addressable).collect();
        sorted.sort_unstable_by_key(|symbol| symbol.st_value(NativeEndian));
        SymbolTable { sorted, names: table.strings() }
    }

    fn describe(&self, symbol: &elf::Sym64<NativeEndian>) -> Symbol {
        let versioned = symbol.name(NativeEndian, self.names).unwrap_or_default();
        Symbol {
            name: versioned.split(|&byte| byte == b'@').next().unwrap_or_default(),
            address: symbol.st_value(NativeEndian) as usize,
            size: symbol.st_size(NativeEndian) as usize,
            is_weak: symbol.is_weak(),
        }
    }

    /// The symbol that contains `address`. Of several aliases, the one that a program would use.
    pub fn find(&self, address: usize) -> Option<Symbol> {
        let end = self.sorted.partition_point(|at| at.st_value(NativeEndian) <= address as u64);
        let start = self.sorted[..end].last()?.st_value(NativeEndian);
        let aliases = self.sorted[..end].iter().rev();
        aliases
            .take_while(|symbol| symbol.st_value(NativeEndian) == start)
            .map(|symbol| self.describe(symbol))
            .filter(|symbol| address - symbol.address < symbol.size)
            .min_by_key(|symbol| (symbol.name.starts_with(b"__"), symbol.name.len(), symbol.name))
    }
}
