//! Opening files when the program has used up its descriptors.

use core::ffi::{c_int, c_void};

use super::{Errno, File, map, signal_thread, unmap, with_signals_blocked, yield_now};

const HELPER_STACK_SIZE: usize = 1 << 20;

/// Runs `work`, which may have one file open at a time and must not use any other descriptor. If
/// the descriptor table is full, it runs on a helper thread with its own table, which borrows the
/// suspended caller's thread-local storage.
pub fn with_free_descriptor<T>(work: impl FnOnce() -> T) -> T {
    if !matches!(File::open_with(c"/", libc::O_PATH), Err(Errno(libc::EMFILE))) {
        return work();
    }
    let (mut work, mut result) = (Some(work), None);
    let mut run_once = || result = result.take().or_else(|| work.take().map(|work| work()));
    run_on_helper_thread(&mut run_once);
    // The helper thread may have failed to start.
    run_once();
    result.expect("`work` has run")
}

fn run_on_helper_thread(mut work: &mut dyn FnMut()) {
    extern "C" fn start_helper(work: *mut c_void) -> c_int {
        // SAFETY: without `CLONE_FILES` the table is a copy, and `work` is the suspended caller's.
        unsafe {
            rustix::io::close(0);
            (*work.cast::<&mut dyn FnMut()>())();
        }
        0
    }
    const FLAGS: c_int = libc::CLONE_VM
        | libc::CLONE_VFORK
        | libc::CLONE_THREAD
        | libc::CLONE_SIGHAND
        | libc::CLONE_FS;
    let Ok(stack) = map(HELPER_STACK_SIZE) else { return };
    let top = stack + HELPER_STACK_SIZE;
    // SAFETY: `CLONE_VFORK` suspends this thread until the helper has left `stack`.
    with_signals_blocked(|| unsafe {
        let os_id = libc::clone(start_helper, top as *mut c_void, FLAGS, (&raw mut work).cast());
        // The helper must not be in the next list of threads.
        while signal_thread(os_id, 0).is_ok() {
            yield_now();
        }
        unmap(stack..top);
    });
}
