//! The program's callbacks for each allocation and free.

use core::ffi::c_int;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicUsize};

use prustsan_platform::program_hooks;

type OnMalloc = extern "C" fn(usize, usize);
type OnFree = extern "C" fn(usize);

program_hooks! {
    fn malloc_hook() -> OnMalloc = "__sanitizer_malloc_hook";
    fn free_hook() -> OnFree = "__sanitizer_free_hook";
    fn ignore_free_hook() -> extern "C" fn(usize) -> c_int = "__sanitizer_ignore_free_hook";
}

static ANY_HOOK: AtomicBool = AtomicBool::new(false);
/// Installed pairs of hooks, then zeros.
static INSTALLED: [[AtomicUsize; 2]; 16] = [const { [const { AtomicUsize::new(0) }; 2] }; 16];

pub(super) fn start() {
    ANY_HOOK.store(
        malloc_hook().is_some() || free_hook().is_some() || ignore_free_hook().is_some(),
        Relaxed,
    );
}

fn iter_installed() -> impl Iterator<Item = (OnMalloc, OnFree)> {
    INSTALLED.iter().map_while(|[on_malloc, on_free]| {
        // SAFETY: only hooks of these types are stored, and the second first.
        unsafe {
            let on_malloc: Option<OnMalloc> = core::mem::transmute(on_malloc.load(Acquire));
            on_malloc.zip(core::mem::transmute::<usize, Option<OnFree>>(on_free.load(Relaxed)))
        }
    })
}

#[inline(always)]
pub(super) fn on_allocated(pointer: usize, size: usize) {
    #[inline(never)]
    fn run(pointer: usize, size: usize) {
        malloc_hook()
            .into_iter()
            .chain(iter_installed().map(|pair| pair.0))
            .for_each(|hook| hook(pointer, size));
    }
    if ANY_HOOK.load(Relaxed) {
        run(pointer, size);
    }
}

/// Calls the free hooks, and returns whether to free the block.
#[inline(always)]
pub(super) fn may_free(pointer: usize) -> bool {
    #[inline(never)]
    fn run(pointer: usize) -> bool {
        let should_free = ignore_free_hook().is_none_or(|hook| hook(pointer) == 0);
        if should_free {
            free_hook()
                .into_iter()
                .chain(iter_installed().map(|pair| pair.1))
                .for_each(|hook| hook(pointer));
        }
        should_free
    }
    !ANY_HOOK.load(Relaxed) || run(pointer)
}

/// Returns the number of installed pairs, or 0 on failure.
pub(super) fn install(on_malloc: usize, on_free: usize) -> c_int {
    let count = iter_installed().count();
    let Some(pair) = INSTALLED.get(count).filter(|_| on_malloc != 0 && on_free != 0) else {
        return 0;
    };
    pair[1].store(on_free, Relaxed);
    pair[0].store(on_malloc, Release);
    ANY_HOOK.store(true, Relaxed);
    count as c_int + 1
}
