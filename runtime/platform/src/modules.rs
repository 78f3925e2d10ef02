//! The modules that the dynamic linker has loaded.

use core::ffi::{c_char, c_int, c_void};
use core::ops::Range;

use libc::dl_phdr_info;

/// The start of glibc's `link_map`.
#[repr(C)]
struct LinkMap {
    base: usize,
    name: *const c_char,
}

/// glibc's `struct dl_find_object`.
#[repr(C)]
struct FindObjectResult {
    flags: u64,
    start: usize,
    end: usize,
    link_map: *const LinkMap,
    unwind_index: usize,
    reserved: [u64; 7],
}

// A weak reference, which stable Rust cannot declare: glibc has the function from version 2.35.
core::arch::global_asm!(
    ".weak _dl_find_object",
    ".pushsection .data.rel.ro.prustsan_find_object,\"aw\"",
    ".balign 8",
    ".globl prustsan_find_object",
    ".hidden prustsan_find_object",
    "prustsan_find_object: .quad _dl_find_object",
    ".popsection",
);

unsafe extern "C" {
    #[link_name = "prustsan_find_object"]
    safe static FIND_OBJECT: Option<unsafe extern "C" fn(usize, *mut FindObjectResult) -> c_int>;
}

/// A loaded module.
pub struct LoadedModule {
    start: usize,
    end: usize,
    bias: usize,
    name: *const c_char,
    unwind_index: usize,
}

impl LoadedModule {
    /// From glibc 2.35 this takes no lock, so it is safe in a signal handler, in a forked child and
    /// while other threads are stopped.
    pub fn find(address: usize) -> Option<LoadedModule> {
        let Some(find_object) = FIND_OBJECT else { return LoadedModule::search_headers(address) };
        // SAFETY: zeros are a valid value, the call only writes to it, and it sets `link_map`.
        unsafe {
            let mut result: FindObjectResult = core::mem::zeroed();
            (find_object(address, &raw mut result) == 0).then(|| {
                let FindObjectResult { start, end, link_map, unwind_index, .. } = result;
                LoadedModule {
                    start,
                    end,
                    bias: (*link_map).base,
                    name: (*link_map).name,
                    unwind_index,
                }
            })
        }
    }

    /// As [`LoadedModule::find`], under the dynamic linker's lock.
    #[cold]
    fn search_headers(address: usize) -> Option<LoadedModule> {
        find_map(|module| {
            module.segments().find(|(range, _)| range.contains(&address))?;
            let (start, end) = (module.segments().next()?.0.start, module.segments().last()?.0.end);
            let (bias, name) = (module.0.dlpi_addr as usize, module.0.dlpi_name);
            let header = module.headers().iter().find(|it| it.p_type == libc::PT_GNU_EH_FRAME);
            let unwind_index = header.map_or(0, |it| bias.wrapping_add(it.p_vaddr as usize));
            Some(LoadedModule { start, end, bias, name, unwind_index })
        })
    }

    pub fn contains(&self, address: usize) -> bool {
        (self.start..self.end).contains(&address)
    }

    pub fn extent(&self) -> Range<usize> {
        self.start..self.end
    }

    /// The module's load bias and path. The executable's path is empty.
    pub fn get_bias_and_name(&self) -> (usize, &[u8]) {
        // SAFETY: the dynamic linker keeps the string while the module is loaded.
        (self.bias, unsafe { crate::c_string::to_bytes(self.name) }.unwrap_or_default())
    }

    /// The address of .eh_frame_hdr.
    pub fn unwind_index(&self) -> Option<usize> {
        (self.unwind_index != 0).then_some(self.unwind_index)
    }

    /// The bytes from one of the module's tables onwards. The table says where it ends.
    ///
    /// # Safety
    /// `table` is in a readable segment, and the module stays loaded while the result is in use.
    pub unsafe fn get_bytes_from(&self, table: usize) -> &'static [u8] {
        // Where an executable's segments lie apart, glibc gives the bounds of one at a time.
        let end = LoadedModule::find(table).map_or(table, |segment| segment.end);
        // SAFETY: guaranteed by the caller.
        unsafe { core::slice::from_raw_parts(table as *const u8, end - table) }
    }
}

/// The addresses of the module that holds `address`, or at least of that segment. It takes no lock.
pub fn find_extent(address: usize) -> Option<Range<usize>> {
    LoadedModule::find(address).map(|loaded| loaded.start..loaded.end)
}

/// A loaded module's program headers. The module stays loaded while [`find_map`] lends it.
#[derive(Clone, Copy)]
pub struct ModuleHeaders<'a>(&'a dl_phdr_info);

impl<'a> ModuleHeaders<'a> {
    pub fn info(self) -> &'a dl_phdr_info {
        self.0
    }

    /// The executable's path is empty.
    pub fn path(self) -> &'a [u8] {
        // SAFETY: the dynamic linker keeps the string while the module is loaded.
        unsafe { crate::c_string::to_bytes(self.0.dlpi_name) }.unwrap_or_default()
    }

    fn headers(self) -> &'a [libc::Elf64_Phdr] {
        // SAFETY: the dynamic linker keeps the headers while the module is loaded.
        unsafe { core::slice::from_raw_parts(self.0.dlpi_phdr, self.0.dlpi_phnum.into()) }
    }

    /// The address range and `PF_*` flags of each loadable segment, in address order.
    pub fn segments(self) -> impl DoubleEndedIterator<Item = (Range<usize>, u32)> + Clone + 'a {
        self.headers().iter().filter(|header| header.p_type == libc::PT_LOAD).map(move |header| {
            let start = self.0.dlpi_addr.wrapping_add(header.p_vaddr) as usize;
            (start..start + header.p_memsz as usize, header.p_flags)
        })
    }
}

/// Calls `visit` for each loaded module, the executable first, until it returns a value. This takes
/// the dynamic linker's lock.
pub fn find_map<T>(mut visit: impl FnMut(ModuleHeaders) -> Option<T>) -> Option<T> {
    type Visitor<'a> = &'a mut dyn FnMut(ModuleHeaders) -> bool;
    unsafe extern "C" fn call_visitor(
        info: *mut dl_phdr_info,
        _: usize,
        visitor: *mut c_void,
    ) -> c_int {
        unsafe { (*visitor.cast::<Visitor>())(ModuleHeaders(&*info)).into() }
    }
    let mut result = None;
    let mut visitor: Visitor = &mut |module| {
        result = visit(module);
        result.is_some()
    };
    // SAFETY: `call_visitor` takes that argument.
    unsafe { libc::dl_iterate_phdr(Some(call_visitor), (&raw mut visitor).cast()) };
    result
}

/// As [`find_map`], for every module.
pub fn for_each(mut visit: impl FnMut(ModuleHeaders)) {
    find_map(|module| {
        visit(module);
        None::<()>
    });
}

/// The range and flags of the loadable segment that holds `address`.
pub fn find_segment(address: usize) -> Option<(Range<usize>, u32)> {
    find_map(|module| module.segments().find(|(range, _)| range.contains(&address)))
}
