//! The executable and its libraries, as they lie in memory.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

use prustsan_platform::file::{self, PROGRAM, program_path};
use prustsan_platform::modules::{self, LoadedModule};
use prustsan_platform::os;
use prustsan_platform::report_lock::ReportLocked;

/// The executable or a shared library.
#[derive(Clone, Debug)]
pub struct Module {
    pub path: String,
    /// What was added to the addresses in its file.
    pub base: usize,
    pub range: Range<usize>,
    /// Where to read it from.
    pub(super) file: Vec<u8>,
}

/// The path of the file that is mapped at `address`. If `mapping` is exactly that mapping's range,
/// the time does not depend on the number of mappings.
fn find_mapped_file(address: usize, mapping: Option<Range<usize>>) -> Option<Vec<u8>> {
    let link =
        mapping.map(|pages| format!("/proc/self/map_files/{:x}-{:x}", pages.start, pages.end));
    if let Some(path) = link.and_then(|link| file::read_link(link.as_bytes())) {
        return Some(path);
    }
    let maps = file::read(b"/proc/thread-self/maps").ok()?;
    let starts_here = |line: &&[u8]| {
        let start = line.split(|&byte| byte == b'-').next().unwrap_or_default();
        str::from_utf8(start).is_ok_and(|start| usize::from_str_radix(start, 16) == Ok(address))
    };
    let line = maps.split(|&byte| byte == b'\n').find(starts_here)?;
    Some(line[line.iter().position(|&byte| byte == b'/')?..].to_vec())
}

/// Libraries that are gone, oldest first.
static UNLOADED: ReportLocked<Vec<Module>> = ReportLocked::new(Vec::new());

impl Module {
    fn new(
        name: &[u8],
        base: usize,
        range: Range<usize>,
        first_mapping: Option<Range<usize>>,
    ) -> Module {
        let path = match name {
            [] => program_path(),
            // The working directory may have changed since. The vDSO's name has no slash at all.
            [first, ..] if *first != b'/' && name.contains(&b'/') => {
                find_mapped_file(range.start, first_mapping).unwrap_or_else(|| name.to_vec())
            }
            _ => name.to_vec(),
        };
        let shown = String::from_utf8_lossy(&path).into_owned();
        // That link still opens after a rebuild has replaced the program.
        let file = if name.is_empty() && file::exists(PROGRAM) { PROGRAM.to_vec() } else { path };
        Module { path: shown, base, range, file }
    }

    /// The module that holds `address`, or held it until it was unloaded.
    pub fn find(address: usize) -> Option<Module> {
        let Some(loaded) = LoadedModule::find(address) else {
            let contains_address = |module: &&Module| module.range.contains(&address);
            return UNLOADED.with(|unloaded| unloaded.iter().rfind(contains_address).cloned())?;
        };
        let (base, name) = loaded.get_bias_and_name();
        Some(Module::new(name, base, loaded.extent(), None))
    }

    /// Every module, the executable first. This takes the dynamic linker's lock.
    pub fn list_loaded() -> Vec<Module> {
        let mut loaded = Vec::new();
        modules::for_each(|module| {
            let ranges = module.segments().map(|(range, _)| range);
            if let Some(range) = ranges.reduce(|first, last| first.start..last.end) {
                let base = module.info().dlpi_addr as usize;
                let first_mapping =
                    module.segments().next().map(|(range, _)| os::get_enclosing_pages(range));
                loaded.push(Module::new(
                    module.path(),
                    base,
                    os::get_enclosing_pages(range),
                    first_mapping,
                ));
            }
        });
        loaded
    }
}

/// Runs `dlclose`, and remembers what it unloads so that older stacks keep their symbols.
pub fn track_unload<T>(dlclose: impl FnOnce() -> T) -> T {
    /// Each costs the process one of its 65,530 mappings.
    const MAX_RESERVED: usize = 1024;
    const MAX_UNLOADED: usize = 2 * MAX_RESERVED;

    let mut modules = Module::list_loaded();
    let result = dlclose();
    modules.retain(|module| LoadedModule::find(module.range.start).is_none());
    for module in modules {
        super::invalidate_cache(&module);
        UNLOADED.with(|unloaded| {
            if unloaded.len() < MAX_RESERVED {
                // A library loaded at these addresses would supply wrong names for the old frames.
                _ = os::reserve(module.range.clone(), libc::PROT_NONE);
            } else if unloaded.len() == MAX_UNLOADED {
                unloaded.remove(MAX_RESERVED);
            }
            unloaded.push(module);
        });
    }
    result
}
