//! Which code is libc's, and whose calls are not to be judged.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicUsize};

use prustsan_options::options;
use prustsan_platform::Site;
use prustsan_platform::arch::PAGE;
use prustsan_platform::modules::find_segment;
use prustsan_report::suppressions::{self, Kind};
use prustsan_symbolizer::Module;
use prustsan_threads::thread::SharedRange;
use prustsan_unwinder::instrumented::is_instrumented;

use crate::local::with_task;
use crate::task::Task;

/// The code of libc, and that of the dynamic linker.
static LIBC: [SharedRange; 2] = [const { SharedRange::empty() }; 2];

pub fn find_libc() {
    unsafe extern "C" {
        fn __tls_get_addr();
    }
    let members = [libc::gnu_get_libc_version as *const (), __tls_get_addr as *const ()];
    for (code, member) in LIBC.iter().zip(members) {
        code.set(find_segment(member.addr()).unwrap_or_default().0);
    }
}

#[inline(always)]
pub fn is_in_libc(pc: usize) -> bool {
    LIBC[0].get().contains(&pc)
}

#[inline(always)]
pub fn is_in_dynamic_linker(pc: usize) -> bool {
    LIBC[1].get().contains(&pc)
}

/// Whether the interceptor at the top of `stack` was called by a library that is to be left alone.
pub fn is_call_ignored(stack: &[usize]) -> bool {
    stack.get(1).is_some_and(|&pc| is_caller_ignored(pc))
}

/// Whether the accesses of the interceptors that the code at `pc` calls are ignored.
#[inline(always)]
pub fn is_caller_ignored(pc: usize) -> bool {
    get_page_flags(pc) & IGNORES_ACCESSES != 0
}

const IGNORES_ACCESSES: usize = 1;
const IGNORES_ORDER: usize = 2;

/// Whether OpenMP's runtime has asked for its tool.
pub static USES_OPENMP: AtomicBool = AtomicBool::new(false);

/// Code pages with those flags, each at its number's remainder.
static CODE_PAGES: [AtomicUsize; 1 << 14] = [const { AtomicUsize::new(0) }; _];

/// For when a library may have replaced another.
pub fn invalidate_cache() {
    // Entries are read first, so that those never used take no memory.
    let entries = CODE_PAGES.iter().filter(|entry| entry.load(Relaxed) != 0);
    entries.for_each(|entry| entry.store(0, Relaxed));
}

#[inline(always)]
fn get_page_flags(pc: usize) -> usize {
    let entry = &CODE_PAGES[pc / PAGE % CODE_PAGES.len()];
    match entry.load(Relaxed) ^ (pc / PAGE * PAGE) {
        flags @ ..PAGE => flags,
        _ => classify_page(pc, entry),
    }
}

/// OpenMP's runtime is always ignored: its Archer tool describes what it orders, but not its own
/// data. So are the name service modules, which libc calls under its own locks. Archer's own
/// mutexes order nothing, since one of them guards its table of all OpenMP locks.
#[cold]
#[inline(never)]
fn classify_page(pc: usize, entry: &AtomicUsize) -> usize {
    const PREFIXES: [&str; 3] = ["libomp.so", "libnss_", "libresolv.so"];
    let flags = Module::find(pc).map_or(0, |module| {
        let is_known = PREFIXES.iter().any(|prefix| module.name().starts_with(prefix));
        if suppressions::matches_text(Kind::CalledFromLibrary, &module.path)
            || module.name().starts_with("libarcher.so")
        {
            IGNORES_ACCESSES | IGNORES_ORDER
        } else if (is_known || options().ignore_noninstrumented_modules)
            && !is_instrumented(module.range.clone())
        {
            IGNORES_ACCESSES
        } else {
            0
        }
    });
    entry.store((pc / PAGE * PAGE) | flags, Relaxed);
    flags
}

/// As [`with`], for the interceptor at `site`. If its caller is Archer, or `called_from_lib:`
/// matches it, `work` neither acquires nor releases.
#[inline(always)]
pub fn with_caller<T>(site: Site, work: impl FnOnce(&mut Task) -> T) -> Option<T> {
    with_task(
        #[inline(always)]
        |task| {
            let is_suppressed = (suppressions::has_kind(Kind::CalledFromLibrary) | USES_OPENMP.load(Relaxed))
                // SAFETY: the function of the site is still running.
                && get_page_flags(unsafe { site.parent() }.pc) & IGNORES_ORDER != 0;
            task.ignoring_order += u32::from(is_suppressed);
            let result = work(task);
            task.ignoring_order -= u32::from(is_suppressed);
            result
        },
    )
}
