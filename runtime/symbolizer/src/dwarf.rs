//! Functions, files and lines from DWARF.

use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::cell::OnceCell;
use core::convert::Infallible;

use addr2line::{Context, LookupContinuation, LookupResult, SplitDwarfLoad};
use gimli::{Dwarf, DwarfPackage, EndianSlice, NativeEndian, SectionId};
use prustsan_platform::file;
use prustsan_report_format::Frame;

use super::elf::Elf;

type Bytes = EndianSlice<'static, NativeEndian>;

fn read_section(elf: &Elf, name: Option<&str>) -> Bytes {
    EndianSlice::new(name.and_then(|name| elf.read_section(name)).unwrap_or_default(), NativeEndian)
}

/// `name` gives a section's name in this kind of file. Those that no lookup reads stay compressed.
fn load(elf: &Elf, name: fn(SectionId) -> Option<&'static str>) -> Dwarf<Bytes> {
    use SectionId::*;
    let unused = [DebugLoc, DebugLocLists, DebugMacinfo, DebugMacro, DebugNames, DebugTypes];
    let get_name = |id| name(id).filter(|_| !unused.contains(&id));
    let Ok(dwarf) = Dwarf::load(|id| Ok::<_, Infallible>(read_section(elf, get_name(id))));
    dwarf
}

pub struct DebugInfo {
    context: Context<Bytes>,
    /// That of the module, beside which split DWARF may lie.
    path: Vec<u8>,
    package: OnceCell<Option<DwarfPackage<Bytes>>>,
}

impl DebugInfo {
    pub fn new(elf: &Elf, path: &[u8]) -> Option<DebugInfo> {
        let mut dwarf = load(elf, |id| Some(id.name()));
        if let Some(supplement) = elf.find_supplement(file::split_path(path).0) {
            dwarf.set_sup(load(&supplement, |id| Some(id.name())));
        }
        let context = Context::from_dwarf(dwarf).ok()?;
        Some(DebugInfo { context, path: path.to_vec(), package: OnceCell::new() })
    }

    /// Copies of `template` for the calls at its offset, innermost first, with names still mangled.
    pub fn find_frames(&self, template: &Frame) -> Vec<Frame> {
        let mut lookup = self.context.find_frames(template.offset as u64);
        let found = loop {
            match lookup {
                LookupResult::Output(found) => break found,
                LookupResult::Load { load, continuation } => {
                    lookup = continuation.resume(self.load_split_unit(&load).map(Arc::new));
                }
            }
        };
        let Ok(mut found) = found else { return Vec::new() };
        let describe = |call: addr2line::Frame<Bytes>| {
            let location = call.location.as_ref();
            Frame {
                function: call.function.map(|function| function.name.to_string_lossy().into()),
                file: location.and_then(|location| location.file).map(String::from),
                line: location.and_then(|location| location.line).filter(|&line| line > 0),
                column: location.and_then(|location| location.column).filter(|&column| column > 0),
                ..template.clone()
            }
        };
        core::iter::from_fn(|| found.next().ok()?).map(describe).collect()
    }

    /// A unit of `-gsplit-dwarf`: from the module's package, or else from its own .dwo file.
    fn load_split_unit(&self, request: &SplitDwarfLoad<Bytes>) -> Option<Dwarf<Bytes>> {
        let package = self.package.get_or_init(|| {
            let elf = Elf::open(&[&self.path[..], b".dwp"].concat())?;
            let load = |id: SectionId| Ok::<_, gimli::Error>(read_section(&elf, id.dwo_name()));
            DwarfPackage::load(load, EndianSlice::new(&[], NativeEndian)).ok()
        });
        if let Some(package) = package
            && let Ok(Some(unit)) = package.find_cu(request.dwo_id, &request.parent)
        {
            return Some(unit);
        }
        let name = request.path?.slice();
        let as_built =
            file::join_path(request.comp_dir.map_or(&[], |directory| directory.slice()), name);
        let beside = file::join_path(file::split_path(&self.path).0, file::split_path(name).1);
        [as_built, beside].iter().find_map(|path| {
            let mut dwarf = load(&Elf::open(path)?, SectionId::dwo_name);
            let mut headers = dwarf.units();
            let mut units = core::iter::from_fn(|| dwarf.unit(headers.next().ok()??).ok());
            units.find(|unit| unit.dwo_id == Some(request.dwo_id))?;
            dwarf.make_dwo(&request.parent);
            Some(dwarf)
        })
    }
}
