//! What LLVM's demangler imports from libc's allocator and the C++ library. A runtime must not
//! allocate from the program's heap, and a C program has no C++ library.

use alloc::alloc::{Layout, alloc, dealloc, realloc};
use core::ptr::null_mut;

/// Each block starts with its total size, padded to `malloc`'s alignment.
const HEADER_SIZE: usize = 16;

fn get_layout(total_size: usize) -> Layout {
    Layout::from_size_align(total_size, HEADER_SIZE).expect("total_size is at most isize::MAX")
}

#[unsafe(export_name = "prustsan_demangler_malloc")]
extern "C" fn allocate(size: usize) -> *mut u8 {
    // SAFETY: null is a valid `pointer`.
    unsafe { reallocate(null_mut(), size) }
}

/// # Safety
/// `pointer` is null or a live result of this function.
#[unsafe(export_name = "prustsan_demangler_realloc")]
unsafe extern "C" fn reallocate(pointer: *mut u8, size: usize) -> *mut u8 {
    unsafe {
        let layout = get_layout(size.saturating_add(HEADER_SIZE));
        let block = if pointer.is_null() {
            alloc(layout)
        } else {
            let old_block = pointer.sub(HEADER_SIZE);
            realloc(old_block, get_layout(old_block.cast::<usize>().read()), layout.size())
        };
        if block.is_null() {
            return block;
        }
        block.cast::<usize>().write(layout.size());
        block.add(HEADER_SIZE)
    }
}

/// # Safety
/// `pointer` is null or a live result of [`reallocate`].
#[unsafe(export_name = "prustsan_demangler_free")]
pub unsafe extern "C" fn deallocate(pointer: *mut u8) {
    unsafe {
        if !pointer.is_null() {
            let block = pointer.sub(HEADER_SIZE);
            dealloc(block, get_layout(block.cast::<usize>().read()));
        }
    }
}

#[unsafe(export_name = "prustsan_demangler_terminate")]
extern "C" fn terminate() -> ! {
    panic!("the demangler ran out of memory")
}

/// The vtable of the demangler's `type_info` objects, which nothing reads.
#[unsafe(export_name = "prustsan_demangler_type_info")]
static TYPE_INFO_VTABLE: [usize; 3] = [0; 3];
