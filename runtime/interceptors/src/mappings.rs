//! The program's own mappings.

use core::ffi::c_int;
use core::ops::Range;

use prustsan_checker::Checker;
use prustsan_platform::Site;
use prustsan_platform::arch::syscall;
use prustsan_platform::critical_section::defer_signals;
use prustsan_platform::mapping::{MapRequest, MappingSource, get_page_range, to_libc_result};
use prustsan_platform::os::{self, Errno};
use prustsan_platform::startup::is_started;

use crate::{checker, in_runtime, intercept};

fn notify_unmapping(site: Site, pages: Option<Range<usize>>) {
    if let Some(pages) = pages.filter(|_| is_started()) {
        in_runtime(|| checker().on_unmapping(site, pages));
    }
}

fn notify_mapped(
    site: Site,
    result: Result<usize, Errno>,
    size: usize,
    source: MappingSource,
) -> usize {
    if let Some(pages) =
        result.ok().and_then(|address| get_page_range(address, size)).filter(|_| is_started())
    {
        in_runtime(|| checker().on_mapped(site, pages, source));
    }
    to_libc_result(result)
}

/// # Safety
/// As for [`MapRequest::map`].
unsafe fn map(site: Site, mapping: MapRequest) -> usize {
    let result = is_started()
        .then(|| checker().map(&mapping))
        .flatten()
        .unwrap_or_else(|| unsafe { mapping.map() });
    notify_unmapping(site, result.ok().and(mapping.get_replaced_pages()));
    let source = if mapping.flags & libc::MAP_ANONYMOUS != 0 {
        MappingSource::Anonymous
    } else {
        MappingSource::File
    };
    notify_mapped(site, result, mapping.size, source)
}

intercept! {
    fn mmap(site; address: usize, size: usize, protection: c_int, flags: c_int, descriptor: c_int, offset: usize) -> usize {
        map(site, MapRequest { address, size, protection, flags, descriptor, offset })
    }

    fn mmap64(site; address: usize, size: usize, protection: c_int, flags: c_int, descriptor: c_int, offset: usize) -> usize {
        map(site, MapRequest { address, size, protection, flags, descriptor, offset })
    }

    // The kernel would try to fill terabytes of shadow.
    fn mlockall(_; _flags: c_int) -> c_int {
        0
    }

    fn munmap(site; address: usize, size: usize) -> c_int {
        notify_unmapping(site, get_page_range(address, size));
        match get_page_range(address, size).and_then(|pages| checker().unmap(pages)) {
            Some(result) => to_libc_result(result) as c_int,
            None => real(address, size),
        }
    }

    fn mremap(site; address: usize, size: usize, new_size: usize, flags: c_int, target: usize) -> usize {
        let target = if flags & (libc::MREMAP_FIXED | libc::MREMAP_DONTUNMAP) != 0 { target } else { 0 };
        // A handler's own `munmap` must not come between the two halves of a move.
        defer_signals(|| {
            // Once the call is made, another thread may be given the old pages.
            notify_unmapping(site, get_page_range(address, size));
            let result = os::decode_result(syscall(libc::SYS_mremap, [address, size, new_size, flags as usize, target]));
            if result.is_err() || flags & libc::MREMAP_DONTUNMAP != 0 {
                notify_mapped(site, Ok(address), size, MappingSource::Moved);
            }
            notify_mapped(site, result, new_size, MappingSource::Moved)
        })
    }
}
