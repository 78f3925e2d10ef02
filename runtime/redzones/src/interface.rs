//! `<sanitizer/asan_interface.h>`, and what clang's front end calls under `-fsanitize=address`.

use core::ffi::{CStr, c_char, c_int};

use prustsan_abi::shadow::{OFFSET, Poison, SCALE};
use prustsan_allocator::{BlockEvent, HEAP};
use prustsan_memory_safety::errors::{self, AccessSource, BadAccess, Object, ReportBuilder};
use prustsan_memory_safety::frames::{self, FakeStack};
use prustsan_memory_safety::{get_scheme, shadow};
use prustsan_options::options;
use prustsan_platform::{Site, TaggedPointer, with_report_lock};
use prustsan_report::{Report, print};
use prustsan_threads::{current_thread, thread};

#[unsafe(no_mangle)]
extern "C" fn __asan_poison_memory_region(start: usize, size: usize) {
    if options().allow_user_poisoning {
        shadow().poison(start..start + size, Poison::ByUser);
    }
}

#[unsafe(no_mangle)]
extern "C" fn __asan_unpoison_memory_region(start: usize, size: usize) {
    if options().allow_user_poisoning {
        shadow().unpoison(start..start + size);
    }
}

#[unsafe(no_mangle)]
extern "C" fn __asan_address_is_poisoned(pointer: TaggedPointer) -> c_int {
    shadow().find_first_invalid(pointer, 1).is_some().into()
}

#[unsafe(no_mangle)]
extern "C" fn __asan_region_is_poisoned(start: TaggedPointer, size: usize) -> usize {
    if shadow().is_addressable(start, size) {
        0
    } else {
        shadow()
            .find_first_invalid(start, size.min(!start.to_bits()))
            .map_or(0, TaggedPointer::to_bits)
    }
}

#[unsafe(no_mangle)]
extern "C" fn __asan_poison_intra_object_redzone(start: usize, size: usize) {
    shadow().poison(start..start + size, Poison::IntraObject);
}

#[unsafe(no_mangle)]
extern "C" fn __asan_unpoison_intra_object_redzone(start: usize, size: usize) {
    shadow().unpoison(start..start + size);
}

#[unsafe(no_mangle)]
extern "C" fn __asan_poison_cxx_array_cookie(cookie: usize) {
    shadow().poison(cookie..cookie + size_of::<usize>(), Poison::ArrayCookie);
}

/// A second `delete[]` runs no destructors, and so proceeds to the report of a double free.
#[unsafe(no_mangle)]
unsafe extern "C" fn __asan_load_cxx_array_cookie(cookie: *const usize) -> usize {
    // SAFETY: instrumented code passes the address that it would have read.
    if shadow().read_poison(cookie.addr()) == Some(Poison::Freed) { 0 } else { unsafe { *cookie } }
}

#[unsafe(no_mangle)]
extern "C" fn __asan_handle_no_return() {
    frames::clear_above();
}

#[unsafe(no_mangle)]
extern "C" fn __asan_report_error(
    pc: usize,
    frame: usize,
    _sp: usize,
    pointer: TaggedPointer,
    is_write: c_int,
    size: usize,
) {
    let source = AccessSource::Code { may_recover: true };
    let site = if pc == 0 || frame == 0 { Site::caller() } else { Site { pc, frame } };
    errors::report_unchecked_access(BadAccess {
        site,
        pointer,
        size,
        is_write: is_write != 0,
        source,
    });
}

#[unsafe(no_mangle)]
extern "C" fn __asan_describe_address(pointer: TaggedPointer) {
    with_report_lock(|| {
        let mut builder = ReportBuilder::new(Report::error("", ""));
        builder.describe_address(pointer, &Object::find(pointer));
        builder.finish().print_sections();
    });
}

/// Stock's name for the region of an `address` that is in no object.
fn get_region_name(address: usize) -> &'static CStr {
    let all = shadow().extent();
    let gap = shadow().cells(all.clone());
    match address {
        _ if !all.contains(&address) => c"heap-invalid",
        _ if address < gap.start => c"low shadow",
        _ if address < gap.end => c"shadow gap",
        _ => c"high shadow",
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __asan_locate_address(
    address: usize,
    name: *mut u8,
    name_size: usize,
    start: Option<&mut usize>,
    size: Option<&mut usize>,
) -> *const c_char {
    with_report_lock(|| {
        let object = Object::find(TaggedPointer::untagged(address));
        let (kind, text) = match &object {
            Object::Heap(_) => (c"heap", "".into()),
            Object::Local { variable, .. } => (c"stack", variable.name.to_string_lossy()),
            Object::Alloca(_) | Object::Stack(_) => (c"stack", "".into()),
            Object::Global { name, .. } => (c"global", name.into()),
            Object::Unknown => (get_region_name(address), "".into()),
        };
        if !name.is_null() && name_size > 0 {
            let length = text.len().min(name_size - 1);
            // SAFETY: the caller provides `name_size` bytes.
            unsafe {
                name.copy_from(text.as_ptr(), length);
                name.add(length).write(0);
            }
        }
        let range = object.range().unwrap_or(0..0);
        start.into_iter().for_each(|start| *start = range.start);
        size.into_iter().for_each(|size| *size = range.len());
        kind.as_ptr()
    })
}

/// # Safety
/// `trace` is null, or has space for `size` elements.
unsafe fn copy_stack(
    event: Option<BlockEvent>,
    trace: *mut usize,
    size: usize,
    thread: Option<&mut c_int>,
) -> usize {
    let Some(event) = event else { return 0 };
    thread.into_iter().for_each(|thread| *thread = event.thread.0 as c_int);
    let frames = event.stack.frames().iter().take(if trace.is_null() { 0 } else { size });
    // SAFETY: guaranteed by the caller.
    frames.enumerate().map(|(index, pc)| unsafe { trace.add(index).write(pc - 1) }).count()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __asan_get_alloc_stack(
    pointer: TaggedPointer,
    trace: *mut usize,
    size: usize,
    thread: Option<&mut c_int>,
) -> usize {
    let event = get_scheme().find_block_record(pointer).map(|record| record.allocation);
    // SAFETY: guaranteed by the caller.
    unsafe { copy_stack(event, trace, size, thread) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __asan_get_free_stack(
    pointer: TaggedPointer,
    trace: *mut usize,
    size: usize,
    thread: Option<&mut c_int>,
) -> usize {
    let event = get_scheme().find_block_record(pointer).and_then(|record| record.release);
    // SAFETY: guaranteed by the caller.
    unsafe { copy_stack(event, trace, size, thread) }
}

#[unsafe(no_mangle)]
extern "C" fn __asan_update_allocation_context(address: usize) -> c_int {
    let (thread, site) = (current_thread(), Site::caller());
    let event = BlockEvent {
        thread: thread.id(),
        stack: thread.capture_stack(site, options().malloc_context_size),
    };
    HEAP.find_live_block(address).map(|block| block.set_allocation(event)).is_some().into()
}

#[unsafe(no_mangle)]
extern "C" fn __asan_get_shadow_mapping(scale: Option<&mut usize>, offset: Option<&mut usize>) {
    scale.into_iter().for_each(|scale| *scale = SCALE as usize);
    offset.into_iter().for_each(|offset| *offset = OFFSET as usize);
}

#[unsafe(no_mangle)]
extern "C" fn __asan_print_accumulated_stats() {
    let (live, usage) = (thread::get_allocation_totals(), HEAP.usage());
    let [bytes, quarantined, spans] =
        [live.bytes, usage.quarantined, usage.in_spans].map(|bytes| bytes >> 20);
    print(format_args!(
        "Stats: {bytes}M live in {} blocks, {quarantined}M in quarantine, {spans}M of heap\n",
        live.blocks
    ));
}

/// A garbage collector that scans stacks calls this, to follow pointers into fake stack frames.
#[unsafe(no_mangle)]
extern "C" fn __asan_get_current_fake_stack() -> Option<&'static FakeStack> {
    FakeStack::for_current_thread()
}

#[unsafe(no_mangle)]
extern "C" fn __asan_addr_is_in_fake_stack(
    fake_stack: Option<&FakeStack>,
    address: usize,
    start: Option<&mut usize>,
    end: Option<&mut usize>,
) -> usize {
    let Some((frame, anchor)) =
        fake_stack.and_then(|fake_stack| fake_stack.find_live_frame(address))
    else {
        return 0;
    };
    start.into_iter().for_each(|start| *start = frame.start);
    end.into_iter().for_each(|end| *end = frame.end);
    anchor
}

#[unsafe(no_mangle)]
extern "C" fn __asan_suppress_fake_stack() {
    frames::set_suppressed(true);
}

#[unsafe(no_mangle)]
extern "C" fn __asan_unsuppress_fake_stack() {
    frames::set_suppressed(false);
}
