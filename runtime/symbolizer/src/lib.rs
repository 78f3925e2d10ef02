//! From addresses to functions, files and lines. Each file is opened, and each of its tables read,
//! when it is first needed.

#![cfg_attr(not(test), no_std)]

extern crate alloc;

mod dwarf;
mod elf;
mod module;
mod table;

use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec;
use alloc::vec::Vec;
use core::cell::OnceCell;

use dwarf::DebugInfo;
use elf::Elf;
use prustsan_options::options;
use prustsan_platform::file;
use prustsan_platform::modules::LoadedModule;
use prustsan_platform::report_lock::{ReportLocked, with_report_lock};
use prustsan_report_format::{Frame, base_name};
use table::{Symbol, SymbolTable};

pub use module::{Module, track_unload};

/// What a module's files say about it.
struct Image {
    elf: Elf,
    path: Vec<u8>,
    build_id: Option<String>,
    tables: OnceCell<(SymbolTable, Option<DebugInfo>)>,
}

impl Image {
    fn open(module: &Module) -> Option<Image> {
        let elf = Elf::open(&module.file).filter(|elf| !elf.differs_from_loaded(module.base))?;
        let path = module.path.clone().into_bytes();
        Some(Image { build_id: elf.build_id(), elf, path, tables: OnceCell::new() })
    }

    fn tables(&self) -> &(SymbolTable, Option<DebugInfo>) {
        self.tables.get_or_init(|| {
            let (directory, name) = file::split_path(&self.path);
            let separate =
                if self.elf.has_dwarf() { None } else { self.elf.find_debug_file(directory) };
            let debug_elf = separate.as_ref().unwrap_or(&self.elf);
            // libc is at the bottom of every stack, and inflating its lines takes fifty times as
            // long as the rest of a report.
            let is_libc = name.starts_with(b"libc.so") || name.starts_with(b"ld-linux");
            let lines = if is_libc { None } else { DebugInfo::new(debug_elf, &self.path) };
            (SymbolTable::new(&[&self.elf, debug_elf]), lines)
        })
    }

    fn frames(&self, template: Frame) -> Vec<Frame> {
        let (table, lines) = self.tables();
        let symbol = table.find(template.offset);
        let mut frames =
            lines.as_ref().map(|lines| lines.find_frames(&template)).unwrap_or_default();
        if frames.is_empty() {
            let intercepted = symbol.is_some_and(|symbol| is_interceptor(&symbol, template.pc));
            frames.push(Frame { intercepted, ..template });
        }
        // With -gline-tables-only, DWARF has no more than a C++ function's last name.
        if let Some((outermost, symbol)) = frames.last_mut().zip(symbol)
            && (outermost.function.is_none() || symbol.name.starts_with(b"_Z"))
        {
            outermost.function = Some(String::from_utf8_lossy(symbol.name).into());
        }
        frames
    }
}

/// Whether a function at `pc` that has no debug information is one that the runtime offers.
/// Interceptors are weak. So are C++'s inline functions, but none of those is a global `new` or
/// `delete`.
fn is_interceptor(symbol: &Symbol, pc: usize) -> bool {
    let starts =
        |prefixes: &[&str]| prefixes.iter().any(|it| symbol.name.starts_with(it.as_bytes()));
    let runtime = LoadedModule::find(is_interceptor as *const () as usize);
    starts(&["__asan_", "__hwasan_", "__lsan_", "__tsan_", "__sanitizer_"])
        || symbol.is_weak
            && (!starts(&["_Z"]) || starts(&["_Znw", "_Zna", "_Zdl", "_Zda"]))
            && runtime.is_some_and(|runtime| runtime.contains(pc))
}

struct Symbolizer {
    /// By the module's base and file.
    images: BTreeMap<(usize, Vec<u8>), Option<Image>>,
    /// By the address, and whether names were requested.
    frame_cache: BTreeMap<(usize, bool), Vec<Frame>>,
}

static SYMBOLIZER: ReportLocked<Symbolizer> =
    ReportLocked::new(Symbolizer { images: BTreeMap::new(), frame_cache: BTreeMap::new() });

impl Symbolizer {
    fn image(&mut self, module: &Module) -> Option<&Image> {
        let entry = self.images.entry((module.base, module.file.clone()));
        entry.or_insert_with(|| Image::open(module)).as_ref()
    }

    fn frames(&mut self, pc: usize, with_names: bool) -> Option<Vec<Frame>> {
        if let Some(frames) = self.frame_cache.get(&(pc, with_names)) {
            return Some(frames.clone());
        }
        let module = Module::find(pc)?;
        let image = self.image(&module)?;
        let template = Frame {
            build_id: image.build_id.clone(),
            ..create_unsymbolized_frame(pc, Some(module))
        };
        let mut frames = if with_names { image.frames(template) } else { vec![template] };
        for frame in &mut frames {
            frame.function = frame.function.as_deref().map(demangle);
        }
        self.frame_cache.insert((pc, with_names), frames.clone());
        Some(frames)
    }
}

fn create_unsymbolized_frame(pc: usize, module: Option<Module>) -> Frame {
    let offset = module.as_ref().map_or(0, |module| pc.wrapping_sub(module.base));
    Frame { pc, offset, module: module.map(|module| module.path), ..Frame::default() }
}

/// Removes the cached frames of `module`, whose addresses may be reused.
fn invalidate_cache(module: &Module) {
    SYMBOLIZER
        .with(|symbolizer| symbolizer.frame_cache.retain(|(pc, _), _| !module.range.contains(pc)));
}

/// The frames at an instruction (a return address less one), innermost first. There is at least one.
pub fn symbolize(pc: usize) -> Vec<Frame> {
    frames_at(pc, true)
}

fn frames_at(pc: usize, with_names: bool) -> Vec<Frame> {
    let frames = SYMBOLIZER.with(|symbolizer| symbolizer.frames(pc, with_names)).flatten();
    frames.unwrap_or_else(|| vec![create_unsymbolized_frame(pc, Module::find(pc))])
}

/// Whether a frame is internal to the runtime: a Rust path through one of its crates, or one of its
/// entry points. The runtime has no debug information.
fn is_internal(frame: &Frame) -> bool {
    let name = frame.function.as_deref().unwrap_or_default();
    let is_path = name.contains("::") || name.starts_with("_ZN") || name.starts_with("_R");
    let is_entry = name.trim_start_matches('_').starts_with("prustsan_");
    frame.file.is_none() && (is_entry || is_path && name.contains("prustsan_"))
}

/// The frames of a stack that a user should see.
pub fn symbolize_stack(stack: &[usize], with_names: bool) -> Vec<Frame> {
    with_report_lock(|| {
        let calls = stack.iter().map(|address| frames_at(address.wrapping_sub(1), with_names));
        let mut frames: Vec<Frame> =
            calls.filter(|frames| !frames.last().is_some_and(is_internal)).flatten().collect();
        // A frame-pointer walk ends on an invalid address where it enters code without frame
        // pointers.
        if frames.len() > 1 {
            frames.pop_if(|last| last.module.is_none());
        }
        frames
    })
}

/// A global variable, from its module's symbol table.
#[derive(Clone, Debug)]
pub struct Global {
    pub name: String,
    pub start: usize,
    pub size: usize,
    pub module: Module,
}

pub fn symbolize_global(address: usize) -> Option<Global> {
    SYMBOLIZER.with(|symbolizer| {
        let module = Module::find(address)?;
        let symbol = symbolizer.image(&module)?.tables().0.find(address - module.base)?;
        let name = demangle(&String::from_utf8_lossy(symbol.name));
        Some(Global { name, start: module.base + symbol.address, size: symbol.size, module })
    })?
}

impl Module {
    /// Its file's name, without the directory.
    pub fn name(&self) -> &str {
        base_name(&self.path)
    }
}

/// A C++ or Rust symbol as it is written in source. Any other name stays as it is.
pub fn demangle(name: &str) -> String {
    if !options().demangle || !name.starts_with('_') {
        return name.into();
    }
    // The demangler is recursive, and needs the large stack.
    with_report_lock(|| prustsan_demangler::demangle(name)).unwrap_or_else(|| name.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_demangled() {
        for (symbol, name) in [
            ("_ZN5shape4areaEPKci", "shape::area(char const*, int)"),
            ("i", "i"),
            ("_Zbroken", "_Zbroken"),
        ] {
            assert_eq!(demangle(symbol), name);
        }
    }

    #[test]
    fn inlined_call_gets_separate_frame() {
        let (site, line) = (prustsan_platform::Site::current(), line!());
        let frames = symbolize(site.pc - 1);
        let [inner, outer] = &frames[..] else { panic!("{frames:?}") };
        assert!(inner.function.as_ref().unwrap().ends_with("Site>::current"));
        assert!(outer.file.as_ref().unwrap().ends_with("symbolizer/src/lib.rs"));
        assert_eq!(outer.line, Some(line));
    }

    #[test]
    fn finds_global_by_interior_address() {
        static NUMBERS: [u32; 5] = [1, 2, 3, 4, 5];
        let global = symbolize_global((&raw const NUMBERS[3]).addr()).unwrap();
        assert!(global.name.ends_with("::NUMBERS"));
        assert_eq!((global.start, global.size), (NUMBERS.as_ptr().addr(), 20));
    }

    #[test]
    fn unmapped_address_gives_unsymbolized_frame() {
        assert_eq!(symbolize(16), [Frame { pc: 16, ..Frame::default() }]);
    }
}
