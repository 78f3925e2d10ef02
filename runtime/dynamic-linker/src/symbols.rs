//! The dynamic symbols of loaded modules. Reading them neither takes `dlopen`'s lock nor touches
//! `dlerror`, as `dlsym` does.

use alloc::vec::Vec;
use core::ffi::CStr;
use core::ops::Range;

use libc::{Elf64_Phdr, Elf64_Rela, dl_phdr_info};
use object::elf::{self, DynamicTag, FileHeader64, SectionHeader64, Sym64};
use object::read::elf::{GnuHashTable, HashTable, SectionTable, Sym, VersionTable};
use object::{NativeEndian, ReadRef, StringTable};
use prustsan_platform::{modules, os};

type Elf = FileHeader64<NativeEndian>;
pub type Symbol = Sym64<NativeEndian>;
pub const ENDIAN: NativeEndian = NativeEndian {};

/// The address space, in which an offset is an address. Only ranges that a loaded module's dynamic
/// section names are read through it.
#[derive(Clone, Copy)]
struct AddressSpace;

impl ReadRef<'static> for AddressSpace {
    fn len(self) -> Result<u64, ()> {
        Ok(u64::MAX)
    }

    fn read_bytes_at(self, address: u64, size: u64) -> Result<&'static [u8], ()> {
        // SAFETY: see `AddressSpace`.
        Ok(unsafe { core::slice::from_raw_parts(address as *const u8, size as usize) })
    }

    fn read_bytes_at_until(self, range: Range<u64>, delimiter: u8) -> Result<&'static [u8], ()> {
        let bytes =
            self.read_bytes_at(range.start, range.end.checked_sub(range.start).ok_or(())?)?;
        bytes.split(|&byte| byte == delimiter).next().ok_or(())
    }
}

enum HashIndex {
    Gnu(GnuHashTable<'static, Elf>),
    SysV(HashTable<'static, Elf>),
}

/// A loaded module's dynamic section.
#[derive(Clone, Copy)]
struct DynamicSection {
    entries: &'static [(DynamicTag, usize)],
    /// What turns an entry's value into an address.
    offset: usize,
}

impl DynamicSection {
    fn find_value(self, tag: DynamicTag) -> Option<usize> {
        let mut entries = self.entries.iter().take_while(|entry| entry.0 != elf::DT_NULL);
        entries.find(|entry| entry.0 == tag).map(|entry| entry.1)
    }

    fn find_address(self, tag: DynamicTag) -> Option<usize> {
        Some(self.find_value(tag)?.wrapping_add(self.offset))
    }
}

/// A loaded module's dynamic symbols. It must not be used once the module is unloaded.
pub struct SymbolTable {
    pub bias: usize,
    /// From the module's base to the end of its last segment.
    pub extent: Range<usize>,
    /// The module's index in the dynamic thread vector, and the calling thread's block.
    pub tls: (usize, usize),
    segments: &'static [Elf64_Phdr],
    dynamic: DynamicSection,
    /// Reaches to the end of its segment: only `index` knows the symbol count.
    symbols: object::read::elf::SymbolTable<'static, Elf, AddressSpace>,
    index: HashIndex,
    versions: Option<*const u16>,
}

fn get_segment_range(segment: &Elf64_Phdr, bias: usize) -> Range<usize> {
    let start = bias.wrapping_add(segment.p_vaddr as usize);
    start..start + segment.p_memsz as usize
}

impl SymbolTable {
    /// Those of the modules that are loaded now, in order, without the vDSO.
    pub fn list_loaded() -> Vec<SymbolTable> {
        let mut tables = Vec::new();
        // SAFETY: the module is loaded.
        modules::for_each(|module| {
            tables.extend(unsafe { SymbolTable::from_module(module.info()) })
        });
        tables
    }

    unsafe fn from_module(module: &dl_phdr_info) -> Option<SymbolTable> {
        unsafe {
            let bias = module.dlpi_addr as usize;
            let segments = core::slice::from_raw_parts(module.dlpi_phdr, module.dlpi_phnum.into());
            let loaded = segments.iter().filter(|segment| segment.p_type == libc::PT_LOAD);
            let loaded = loaded.map(|segment| get_segment_range(segment, bias));
            let vdso = libc::getauxval(libc::AT_SYSINFO_EHDR) as usize;
            if loaded.clone().any(|range| range.contains(&vdso)) {
                return None;
            }
            let segment = segments.iter().find(|segment| segment.p_type == libc::PT_DYNAMIC)?;
            let range = get_segment_range(segment, bias);
            let dynamic = DynamicSection {
                entries: core::slice::from_raw_parts(range.start as *const _, range.len() / 16),
                // The dynamic linker turns offsets into addresses only where it can write them.
                offset: if segment.p_flags & libc::PF_W != 0 { 0 } else { bias },
            };
            // From a table's start to the end of its segment.
            let find_table = |tag| {
                let start = dynamic.find_address(tag)?;
                let end = loaded.clone().find(|range| range.contains(&start))?.end;
                AddressSpace.read_bytes_at(start as u64, (end - start) as u64).ok()
            };
            let index = match find_table(elf::DT_GNU_HASH) {
                Some(table) => HashIndex::Gnu(GnuHashTable::parse(ENDIAN, table).ok()?),
                None => HashIndex::SysV(HashTable::parse(ENDIAN, find_table(elf::DT_HASH)?).ok()?),
            };

            // `object` finds symbols through section headers, which a loaded module lacks.
            let symbols = find_table(elf::DT_SYMTAB)?;
            let symbols = &symbols[..symbols.len() - symbols.len() % size_of::<Symbol>()];
            let mut sections: [SectionHeader64<NativeEndian>; 3] = core::mem::zeroed();
            let tables =
                [(elf::SHT_DYNSYM, symbols), (elf::SHT_STRTAB, find_table(elf::DT_STRTAB)?)];
            for (section, (section_type, bytes)) in sections[1..].iter_mut().zip(tables) {
                section.sh_type.set(ENDIAN, section_type);
                section.sh_offset.set(ENDIAN, bytes.as_ptr().addr() as u64);
                section.sh_size.set(ENDIAN, bytes.len() as u64);
            }
            sections[1].sh_link.set(ENDIAN, 2);
            // The symbol table keeps no reference to the headers.
            let sections: &'static [_; 3] = &*core::ptr::from_ref(&sections);
            let sections = SectionTable::<Elf, _>::new(sections, StringTable::default());
            Some(SymbolTable {
                bias,
                extent: bias..loaded.clone().map(|range| range.end).max()?,
                tls: (module.dlpi_tls_modid, module.dlpi_tls_data.addr()),
                segments,
                dynamic,
                symbols: sections.symbols(ENDIAN, AddressSpace, elf::SHT_DYNSYM).ok()?,
                index,
                versions: dynamic.find_address(elf::DT_VERSYM).map(|address| address as *const u16),
            })
        }
    }

    fn count_symbols(&self) -> usize {
        match &self.index {
            HashIndex::Gnu(table) => table.symbol_table_length(ENDIAN).unwrap_or(0) as usize,
            HashIndex::SysV(table) => table.symbol_table_length() as usize,
        }
    }

    /// Every version of `name` that the module defines.
    pub fn find_definitions(&self, name: &CStr) -> impl Iterator<Item = &'static Symbol> {
        let (name, any_version) = (name.to_bytes(), VersionTable::default());
        let first = match &self.index {
            HashIndex::Gnu(table) => {
                table.find(ENDIAN, name, elf::gnu_hash(name), None, &self.symbols, &any_version)
            }
            HashIndex::SysV(table) => {
                table.find(ENDIAN, name, elf::hash(name), None, &self.symbols, &any_version)
            }
        };
        // A lookup gives one version. The others share its string, and usually follow it closely.
        let others = first.into_iter().flat_map(|(index, first)| {
            let symbols = &self.symbols.symbols()[..self.count_symbols()];
            let others = symbols.iter().skip(index.0 + 1).chain(symbols.iter().take(index.0));
            others.filter(|symbol| symbol.st_name == first.st_name)
        });
        let versions = first.map(|(_, symbol)| symbol).into_iter().chain(others);
        versions.filter(|symbol| !symbol.is_undefined(ENDIAN))
    }

    /// The definition of `name`, in its default version if it has one.
    pub fn find_definition(&self, name: &CStr) -> Option<&'static Symbol> {
        let is_default = |symbol: &&Symbol| {
            // SAFETY: the symbol is in the table, which has one version for each.
            self.versions.is_none_or(|versions| unsafe {
                let index =
                    core::ptr::from_ref(*symbol).offset_from(self.symbols.symbols().as_ptr());
                *versions.offset(index) & elf::VERSYM_HIDDEN.0 == 0
            })
        };
        let mut definitions = self.find_definitions(name).peekable();
        let first = *definitions.peek()?;
        definitions.find(is_default).or(Some(first))
    }

    /// The address of one of this module's symbols, which is not thread-local.
    ///
    /// # Safety
    /// The module is relocated, since this calls an indirect function's resolver.
    pub unsafe fn resolve_address(&self, symbol: &Symbol) -> usize {
        unsafe {
            let address = self.bias.wrapping_add(symbol.st_value(ENDIAN) as usize);
            match symbol.st_type() {
                elf::STT_GNU_IFUNC => {
                    core::mem::transmute::<usize, extern "C" fn() -> usize>(address)()
                }
                _ => address,
            }
        }
    }

    /// The function `name`, in its default version if it has one.
    ///
    /// # Safety
    /// As for [`SymbolTable::resolve_address`].
    pub unsafe fn find_function(&self, name: &CStr) -> Option<usize> {
        unsafe {
            let symbol = self.find_definition(name).filter(|symbol| !is_variable(symbol))?;
            Some(self.resolve_address(symbol))
        }
    }

    /// The relocations outside the PLT that refer to `name`, each with its symbol.
    pub fn find_relocations(
        &self,
        name: &CStr,
    ) -> impl Iterator<Item = (&'static Elf64_Rela, &'static Symbol)> {
        let table = self.dynamic.find_address(elf::DT_RELA);
        let table = table.zip(self.dynamic.find_value(elf::DT_RELASZ)).map(|(start, size)| {
            let count = size / size_of::<Elf64_Rela>();
            // SAFETY: the dynamic section names this table.
            unsafe { core::slice::from_raw_parts(start as *const Elf64_Rela, count) }
        });
        table.into_iter().flatten().filter_map(|relocation| {
            let symbol = self.symbols.symbols().get((relocation.r_info >> 32) as usize)?;
            let symbol_name = self.symbols.symbol_name(ENDIAN, symbol).ok()?;
            (symbol_name == name.to_bytes()).then_some((relocation, symbol))
        })
    }

    /// Stores `value` at `address` in this module, even if the page is read-only.
    ///
    /// # Safety
    /// The module is relocated, and stays correct with the new value.
    pub unsafe fn patch_word<T>(&self, address: usize, value: T) {
        unsafe {
            let find_segment = |segment_type| {
                self.segments.iter().find(|segment| {
                    segment.p_type == segment_type
                        && get_segment_range(segment, self.bias).contains(&address)
                })
            };
            let Some(segment) = find_segment(libc::PT_LOAD) else { return };
            let pages = os::get_enclosing_pages(address..address + size_of::<T>());
            // The dynamic linker leaves a partial last page of that segment writable.
            let is_relro = find_segment(libc::PT_GNU_RELRO)
                .is_some_and(|relro| pages.end <= get_segment_range(relro, self.bias).end);
            let flags = if is_relro { libc::PF_R } else { segment.p_flags };
            let convert = |flag, protection| if flags & flag != 0 { protection } else { 0 };
            let protection = libc::PROT_READ
                | convert(libc::PF_W, libc::PROT_WRITE)
                | convert(libc::PF_X, libc::PROT_EXEC);
            if os::protect(pages.clone(), protection | libc::PROT_WRITE).is_ok() {
                (address as *mut T).write_unaligned(value);
                _ = os::protect(pages, protection);
            }
        }
    }
}

pub fn is_variable(symbol: &Symbol) -> bool {
    [elf::STT_OBJECT, elf::STT_COMMON, elf::STT_TLS].contains(&symbol.st_type())
}
