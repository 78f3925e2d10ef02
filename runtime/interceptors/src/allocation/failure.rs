//! Allocations that cannot be made.

use alloc::format;
use alloc::string::String;

use prustsan_options::options;
use prustsan_platform::{Site, os, with_report_lock};
use prustsan_report::Report;
use prustsan_unwinder::unwind;

#[derive(Clone, Copy)]
pub(super) enum Failure {
    /// The size, and the most that is allowed.
    TooBig(usize, usize),
    OutOfMemory(usize),
    RssLimitExceeded,
    /// The named function's count and size overflow when multiplied.
    SizeOverflow(&'static str, usize, usize),
    Pvalloc(usize),
    Alignment(usize),
    /// The alignment and the size.
    AlignedAlloc(usize, usize),
    PosixMemalign(usize),
}

impl Failure {
    /// Terminates with a report. With `allocator_may_return_null`, sets `errno` and returns null.
    #[cold]
    #[inline(never)]
    pub fn report(self, site: Site) -> usize {
        if !options().allocator_may_return_null {
            self.die(site);
        }
        os::set_errno(match self {
            Failure::Alignment(_) | Failure::AlignedAlloc(..) | Failure::PosixMemalign(_) => {
                libc::EINVAL
            }
            _ => libc::ENOMEM,
        });
        0
    }

    pub fn die(self, site: Site) -> ! {
        with_report_lock(|| {
            let (kind, headline) = self.describe();
            let mut report = Report::error(kind, headline);
            report.add_culprit("", &unwind(site));
            if !options().allocator_may_return_null {
                report.add_line(
                    "HINT: to get a null pointer instead, set allocator_may_return_null=1",
                );
            }
            report.print_fatal()
        })
    }

    fn describe(self) -> (String, String) {
        let (kind, headline) = match self {
            Failure::TooBig(size, max_size) => (
                "allocation-size-too-big",
                format!(
                    "requested allocation size {size:#x} exceeds maximum supported size of {max_size:#x}"
                ),
            ),
            Failure::OutOfMemory(size) => (
                "out-of-memory",
                format!("out of memory: allocator is trying to allocate {size:#x} bytes"),
            ),
            Failure::RssLimitExceeded => (
                "rss-limit-exceeded",
                format!(
                    "specified RSS limit exceeded: soft_rss_limit_mb={}",
                    options().soft_rss_limit_mb
                ),
            ),
            Failure::SizeOverflow(name, count, element_size) => {
                let headline = format!(
                    "{name} parameters overflow: {count} * {element_size} does not fit in size_t"
                );
                return (format!("{name}-overflow"), headline);
            }
            Failure::Pvalloc(size) => (
                "pvalloc-overflow",
                format!(
                    "pvalloc parameters overflow: {size:#x} in whole pages does not fit in size_t"
                ),
            ),
            Failure::Alignment(alignment) => (
                "invalid-allocation-alignment",
                format!("invalid allocation alignment: {alignment} is not a power of two"),
            ),
            Failure::AlignedAlloc(alignment, size) => (
                "invalid-aligned-alloc-alignment",
                format!(
                    "invalid alignment requested in aligned_alloc: {alignment} must be a power of two \
                     that divides the size, {size}"
                ),
            ),
            Failure::PosixMemalign(alignment) => (
                "invalid-posix-memalign-alignment",
                format!(
                    "invalid alignment requested in posix_memalign: {alignment} must be a power of two \
                     and at least the size of a pointer"
                ),
            ),
        };
        (kind.into(), headline)
    }
}
