//! The checks that instrumented code and libc's interceptors call.

mod pushed;

use core::ffi::{CStr, c_char};

use prustsan_abi::entry::Access;
use prustsan_allocator::{Block, HEAP};
use prustsan_platform::arch::{ADDRESS_LIMIT, preserve_vector_registers};
use prustsan_platform::{FrameGuard, Site, TaggedPointer};

use crate::errors::{self, AccessSource, BadAccess};
use crate::shadow;

/// Unoptimized code calls this for every access that it does not test inline.
#[unsafe(no_mangle)]
extern "C" fn __prustsan_check(pointer: TaggedPointer, access: Access) -> usize {
    if !shadow().passes_inline_check(pointer, access.size() as usize) {
        core::hint::cold_path();
        check(pointer.to_bits(), access.0 as usize, Site::caller());
    }
    shadow().untag(pointer)
}

#[inline(never)]
extern "C" fn check(pointer: usize, access: usize, site: Site) -> usize {
    let (pointer, access) = (TaggedPointer::from_bits(pointer), Access(access as u64));
    let size = access.size() as usize;
    if is_invalid(pointer, size) {
        let source = AccessSource::Code { may_recover: access.may_recover() };
        preserve_vector_registers(|| {
            errors::report_bad_access(BadAccess {
                site,
                pointer,
                size,
                is_write: access.is_write(),
                source,
            })
        });
    }
    0
}

#[inline(always)]
fn is_invalid(pointer: TaggedPointer, size: usize) -> bool {
    // The access itself faults on a wild pointer, or the kernel rejects it.
    let is_wild = shadow().untag(pointer) >= ADDRESS_LIMIT && (size as isize) >= 0;
    size != 0 && !shadow().is_addressable(pointer, size) && !is_wild
}

extern "C" fn is_addressable(pointer: usize, size: usize, _: Site) -> usize {
    /// A loop whose range is larger than this is likely to exit early.
    const MAX_SIZE: usize = 4 << 30;
    (size <= MAX_SIZE && shadow().is_addressable(TaggedPointer::from_bits(pointer), size)).into()
}

extern "C" fn is_exempt_from_bounds(object: usize, pointer: usize, _: Site) -> usize {
    let [object, pointer] = [object, pointer].map(TaggedPointer::from_bits);
    if !shadow().is_addressable(object, 1) {
        return true.into();
    }
    let (object, address) = (shadow().untag(object), shadow().untag(pointer));
    // An empty allocation takes one byte, which is no margin.
    let is_in_block = |block: Block| block.size() > 1 && block.range().contains(&address);
    (!HEAP.range().contains(&object) || HEAP.find_nearest_block(object).is_some_and(is_in_block))
        .into()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __prustsan_out_of_bounds(
    pointer: TaggedPointer,
    access: Access,
    object: TaggedPointer,
    object_size: usize,
    name: *const c_char,
) {
    let _frame = FrameGuard;
    let source = AccessSource::Code { may_recover: access.may_recover() };
    let (size, is_write) = (access.size() as usize, access.is_write());
    // SAFETY: instrumented code passes null or a constant C string.
    let name = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) });
    errors::report_out_of_bounds(
        BadAccess { site: Site::caller(), pointer, size, is_write, source },
        object,
        object_size,
        name,
    );
}

/// Checks a range that a libc function reads or writes.
#[inline(always)]
pub fn check_range(site: Site, pointer: TaggedPointer, size: usize, is_write: bool) {
    if !shadow().passes_inline_check(pointer, size) {
        check_range_slow(site, pointer, size, is_write);
    }
}

#[inline(never)]
fn check_range_slow(site: Site, pointer: TaggedPointer, size: usize, is_write: bool) {
    let pointer = restore_tag(pointer);
    if is_invalid(pointer, size) {
        errors::report_bad_access(BadAccess {
            site,
            pointer,
            size,
            is_write,
            source: AccessSource::Library,
        });
    }
}

/// Gives an untagged heap pointer the tag of its memory. Only checked code makes such a pointer, after
/// testing its tag; link-time optimization may then turn that code into a call of `memset` or the like.
#[inline(always)]
fn restore_tag(pointer: TaggedPointer) -> TaggedPointer {
    match shadow().has_aliases() && pointer.is_taggable() {
        true => TaggedPointer::new(pointer.to_bits(), shadow().read_tag(pointer.to_bits())),
        false => pointer,
    }
}
