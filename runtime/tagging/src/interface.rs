//! `<sanitizer/hwasan_interface.h>`.

use core::ffi::c_int;
use core::sync::atomic::Ordering::Relaxed;

use prustsan_allocator::HEAP;
use prustsan_memory_safety::{errors, frames, shadow};
use prustsan_platform::{TaggedPointer, with_report_lock};
use prustsan_report::print;
use prustsan_threads::{current_thread, thread};

use crate::aliases::UNTAGGED;
use crate::heap::IS_TAGGING;

#[unsafe(no_mangle)]
extern "C" fn __hwasan_enable_allocator_tagging() {
    IS_TAGGING.store(true, Relaxed);
}

#[unsafe(no_mangle)]
extern "C" fn __hwasan_disable_allocator_tagging() {
    IS_TAGGING.store(false, Relaxed);
}

/// Only the heap's addresses can carry a tag, so only its memory can be given one.
#[unsafe(no_mangle)]
extern "C" fn __hwasan_tag_memory(pointer: TaggedPointer, tag: u8, size: usize) {
    let address = shadow().untag(pointer);
    if UNTAGGED.contains(&address) {
        HEAP.find_live_block(address).inspect(|&block| shadow().finish_lazy_tagging(block));
        shadow().retag(address..address + size, tag);
        // So that the block can be freed under its new tag.
        let block = HEAP
            .find_live_block(address)
            .filter(|block| block.start() == address && block.size() <= size);
        block.inspect(|block| block.set_tag(tag));
    }
}

#[unsafe(no_mangle)]
extern "C" fn __hwasan_tag_pointer(pointer: TaggedPointer, tag: u8) -> TaggedPointer {
    let address = shadow().untag(pointer);
    if UNTAGGED.contains(&address) { TaggedPointer::new(address, tag) } else { pointer }
}

#[unsafe(no_mangle)]
extern "C" fn __hwasan_get_tag_from_pointer(pointer: TaggedPointer) -> u8 {
    shadow().get_tag(pointer)
}

/// The offset of the first byte that `pointer` may not access, or -1.
#[unsafe(no_mangle)]
extern "C" fn __hwasan_test_shadow(pointer: TaggedPointer, size: usize) -> isize {
    shadow()
        .find_first_invalid(pointer, size.min(!pointer.to_bits()))
        .map_or(-1, |invalid| (invalid - pointer) as isize)
}

#[unsafe(no_mangle)]
extern "C" fn __hwasan_print_shadow(pointer: TaggedPointer, size: usize) {
    let (address, tag) = (shadow().untag(pointer), shadow().get_tag(pointer));
    print(format_args!(
        "HWASan shadow map for {address:#x} .. {:#x} (pointer tag {tag:x})\n",
        address + size
    ));
    with_report_lock(|| print(format_args!("{}", errors::format_shadow_dump(address))));
}

#[unsafe(no_mangle)]
extern "C" fn __hwasan_print_memory_usage() {
    let (live, threads) = (thread::get_allocation_totals(), thread::iter_running().len());
    let span_bytes = HEAP.usage().in_spans;
    print(format_args!(
        "HWASAN threads: {threads} heap: {} bytes live in {} blocks, {span_bytes} held\n",
        live.bytes, live.blocks
    ));
}

#[unsafe(no_mangle)]
extern "C" fn __hwasan_handle_longjmp(target: usize) {
    frames::clear_below(target);
}

#[unsafe(no_mangle)]
extern "C" fn __hwasan_handle_vfork(target: usize) {
    frames::clear_after_vfork(target);
}

#[unsafe(no_mangle)]
extern "C" fn __hwasan_thread_enter() {
    current_thread();
}

#[unsafe(no_mangle)]
extern "C" fn __hwasan_thread_exit() {
    frames::clear_above();
}

/// Exports aliases of the allocator's functions. A call to `libc::malloc` would skip the
/// interceptor.
macro_rules! export_aliases {
    ($($name:ident)*) => {$(
        const _: () = {
            #[unsafe(naked)]
            #[cfg_attr(not(test), unsafe(export_name = concat!("__sanitizer_", stringify!($name))))]
            #[allow(dead_code)]
            extern "C" fn alias() -> c_int {
                prustsan_platform::jump_to!(concat!(prustsan_abi::interceptor_prefix!(), stringify!($name)))
            }
        };
    )*};
}

export_aliases!(malloc calloc realloc reallocarray free cfree memalign __libc_memalign aligned_alloc);
export_aliases!(posix_memalign valloc pvalloc malloc_usable_size free_sized free_aligned_sized);

// The runtime does not intercept these three, so their aliases call libc's.

#[unsafe(no_mangle)]
unsafe extern "C" fn __sanitizer_mallinfo() -> libc::mallinfo {
    // SAFETY: has no preconditions.
    unsafe { libc::mallinfo() }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __sanitizer_mallopt(parameter: c_int, value: c_int) -> c_int {
    // SAFETY: has no preconditions.
    unsafe { libc::mallopt(parameter, value) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __sanitizer_malloc_stats() {
    // SAFETY: has no preconditions.
    unsafe { libc::malloc_stats() };
}
