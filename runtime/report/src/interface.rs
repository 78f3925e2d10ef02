//! The functions of `<sanitizer/*.h>` that are about reports and symbols.

use alloc::string::String;
use alloc::vec::Vec;
use core::ffi::{c_char, c_int};
use core::fmt::Write;
use core::ptr;

use prustsan_options::options;
use prustsan_platform::{Site, c_string, with_report_lock};
use prustsan_symbolizer::{Module, symbolize, symbolize_global};
use prustsan_unwinder::{LiveFrame, find_frame, unwind};

use crate::hook::{self, Action, TextHook};
use crate::print::{self, LatestReport};
use crate::text::layout::{self, FrameFormat};
use crate::{Access, Operand, log, termination};

/// Copies as much of `text` as fits before a NUL.
unsafe fn copy_to_buffer(text: &[u8], buffer: *mut c_char, size: usize) {
    unsafe {
        if size > 0 && !buffer.is_null() {
            let length = text.len().min(size - 1);
            buffer.copy_from_nonoverlapping(text.as_ptr().cast(), length);
            buffer.add(length).write(0);
        }
    }
}

unsafe fn to_string(text: *const c_char) -> String {
    unsafe { String::from_utf8_lossy(c_string::to_bytes(text).unwrap_or_default()).into_owned() }
}

#[unsafe(no_mangle)]
extern "C" fn __sanitizer_print_stack_trace() {
    print::print_stack(&unwind(Site::current()));
}

/// Each frame at the return address is a C string, and an empty one ends the list.
#[unsafe(no_mangle)]
unsafe extern "C" fn __sanitizer_symbolize_pc(
    return_address: usize,
    format: *const c_char,
    buffer: *mut c_char,
    size: usize,
) {
    unsafe {
        with_report_lock(|| {
            let format = to_string(format);
            let mut list = Vec::new();
            for (number, frame) in symbolize(return_address.wrapping_sub(1)).iter().enumerate() {
                let line = FrameFormat { frame, number, options: options() }.render(&format);
                list.extend(line.bytes().chain((!line.is_empty()).then_some(0)));
            }
            copy_to_buffer(&list, buffer, size);
        });
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __sanitizer_symbolize_global(
    address: usize,
    format: *const c_char,
    buffer: *mut c_char,
    size: usize,
) {
    unsafe {
        let text = symbolize_global(address).map(|global| {
            layout::substitute(&to_string(format), |out, name| match name {
                'g' => Some(out.write_str(&global.name)),
                's' => Some(out.write_str(&global.module.path)),
                'l' => Some(out.write_str("0")),
                _ => None,
            })
        });
        copy_to_buffer(text.unwrap_or_default().as_bytes(), buffer, size);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __sanitizer_get_module_and_offset_for_pc(
    pc: usize,
    path: *mut c_char,
    size: usize,
    offset: Option<&mut usize>,
) -> c_int {
    unsafe {
        let Some(module) = Module::find(pc) else { return 0 };
        copy_to_buffer(module.path.as_bytes(), path, size);
        if let Some(offset) = offset {
            *offset = pc - module.base;
        }
        1
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __sanitizer_set_report_path(path: *const c_char) {
    log::set_path(unsafe { c_string::to_bytes(path) }.unwrap_or_default());
}

#[unsafe(no_mangle)]
extern "C" fn __sanitizer_get_report_path() -> *const c_char {
    log::path().map_or(ptr::null(), |path| hook::to_c_string(&path).leak().as_ptr().cast())
}

#[unsafe(no_mangle)]
extern "C" fn __sanitizer_set_report_fd(descriptor: usize) {
    log::set_descriptor(descriptor as c_int);
}

/// Nothing needs preparing: no helper process is started, and a file that cannot be opened only
/// costs a report its symbols.
#[unsafe(no_mangle)]
extern "C" fn __sanitizer_sandbox_on_notify(_arguments: usize) {}

#[unsafe(export_name = "__prustsan_weak___sanitizer_report_error_summary")]
unsafe extern "C" fn default_report_error_summary(summary: *const c_char) {
    unsafe {
        print::print_summary(&to_string(summary));
    }
}

#[unsafe(no_mangle)]
extern "C" fn __sanitizer_acquire_crash_state() -> c_int {
    print::claim_crash().into()
}

#[unsafe(no_mangle)]
extern "C" fn __sanitizer_set_death_callback(callback: Option<Action>) {
    termination::set_callback(callback);
}

#[unsafe(no_mangle)]
extern "C" fn __asan_set_death_callback(callback: Option<Action>) {
    __sanitizer_set_death_callback(callback);
}

#[unsafe(no_mangle)]
extern "C" fn __asan_set_error_report_callback(callback: Option<TextHook>) {
    print::CALLBACK.with(|slot| *slot = callback);
}

#[unsafe(no_mangle)]
extern "C" fn __hwasan_set_error_report_callback(callback: Option<TextHook>) {
    __asan_set_error_report_callback(callback);
}

fn get_latest_report() -> Option<LatestReport> {
    print::LATEST_REPORT.with(|latest| *latest)?
}

fn get_latest_access() -> Access {
    get_latest_report().and_then(|it| it.access).unwrap_or(Access {
        address: 0,
        size: 0,
        is_write: false,
    })
}

#[unsafe(no_mangle)]
extern "C" fn __asan_report_present() -> c_int {
    get_latest_report().is_some().into()
}

#[unsafe(no_mangle)]
extern "C" fn __asan_get_report_description() -> *const c_char {
    get_latest_report().map_or(c"".as_ptr(), |latest| latest.kind.as_ptr().cast())
}

#[unsafe(no_mangle)]
extern "C" fn __asan_get_report_pc() -> usize {
    get_latest_report().map_or(0, |latest| latest.pc)
}

/// The frame that made the bad access, while the report is under way.
fn find_latest_frame() -> Option<LiveFrame> {
    let pc = get_latest_report()?.pc;
    find_frame(|frame| (frame.return_address == pc).then(|| frame.clone()))
}

#[unsafe(no_mangle)]
extern "C" fn __asan_get_report_bp() -> usize {
    find_latest_frame().map_or(0, |frame| frame.frame_pointer())
}

#[unsafe(no_mangle)]
extern "C" fn __asan_get_report_sp() -> usize {
    find_latest_frame().map_or(0, |frame| frame.stack.start)
}

#[unsafe(no_mangle)]
extern "C" fn __asan_get_report_address() -> usize {
    get_latest_access().address
}

#[unsafe(no_mangle)]
extern "C" fn __asan_get_report_access_size() -> usize {
    get_latest_access().size
}

#[unsafe(no_mangle)]
extern "C" fn __asan_get_report_access_type() -> c_int {
    get_latest_access().is_write.into()
}

macro_rules! define_operand_getters {
    ($($name:ident: $operand:ident,)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(address: Option<&mut usize>, size: Option<&mut usize>) -> c_int {
            let operand = get_latest_report().and_then(|latest| latest.operands[Operand::$operand as usize]);
            let Some((operand_address, operand_size)) = operand else { return 0 };
            address.into_iter().for_each(|address| *address = operand_address);
            size.into_iter().for_each(|size| *size = operand_size);
            1
        }
    )*};
}

define_operand_getters! {
    __asan_get_report_src_address: Source,
    __asan_get_report_dest_address: Destination,
    __asan_get_report_dealloc_address: Deallocated,
    __asan_get_report_first_address: First,
    __asan_get_report_second_address: Second,
}
