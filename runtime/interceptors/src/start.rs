//! Start-up.

use core::sync::atomic::{AtomicBool, Ordering};

use prustsan_checker::Checker;
use prustsan_dynamic_linker::{preload, real};
use prustsan_options::options;
use prustsan_platform::arch::syscall;
use prustsan_platform::os::{self, Errno};
use prustsan_platform::reexec;
use prustsan_platform::startup::{self, is_started};
use prustsan_report::fatal;

use crate::composition::MODE;
use crate::{allocation, checker, exit, faults, fork, thread_lifetime};

/// Called by `ensure_started`. The process has one thread, since creating another would start us.
#[cold]
#[inline(never)]
fn start_once() {
    static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
    if HAS_BEGUN.swap(true, Ordering::Relaxed) {
        return;
    }
    let errno = os::errno();
    allocation::with_startup_scratch(start);
    os::set_errno(errno);
}

fn start() {
    // SAFETY: there is one thread, which holds no reference to the options.
    unsafe { prustsan_options::set_mode(MODE) };
    real::resolve_all();
    preload::reexec_without_preloaded_runtime();
    prustsan_threads::set_adopter(&(thread_lifetime::adopt as fn() -> _));
    match checker().map_memory().and_then(|()| checker().open_heap().unwrap_or(Ok(()))) {
        Ok(()) => {}
        Err(Errno(libc::EEXIST)) => reexec_without_aslr(),
        Err(error) => report_reservation_failure(error),
    }
    // SAFETY: there is one thread, which holds no reference to the options.
    unsafe { prustsan_report::configure(MODE) };
    if options().disable_coredump {
        os::set_limit(os::Resource::Core, 0);
    }
    checker().configure();
    allocation::start();
    thread_lifetime::start_main(prustsan_threads::thread::create_id(None));
    startup::set_started();
    faults::install();
    fork::install();
    crate::leak_signal::install();
    exit::install();
}

/// Another mapping occupies the shadow's range, which high ASLR entropy, an unlimited stack or the
/// legacy bottom-up layout can cause. Re-executes the program without them.
fn reexec_without_aslr() -> ! {
    const STACK_LIMIT: u64 = 64 << 30;
    // SAFETY: no code of the program has run, so nothing is lost by the exec.
    unsafe {
        let persona = syscall(libc::SYS_personality, [u32::MAX as usize]);
        let fixed =
            (persona | libc::ADDR_NO_RANDOMIZE as isize) & !libc::ADDR_COMPAT_LAYOUT as isize;
        let mut changed = fixed != persona && syscall(libc::SYS_personality, [fixed as usize]) >= 0;
        if !changed && os::get_limit(os::Resource::Stack) > STACK_LIMIT {
            changed = os::set_limit(os::Resource::Stack, STACK_LIMIT);
        }
        if changed {
            reexec::reexec(os::get_environ());
        }
    }
    fatal!(
        "the address range that the shadow needs is in use. Lower vm.mmap_rnd_bits to 28, or allow \
         personality(ADDR_NO_RANDOMIZE) in this container"
    )
}

fn report_reservation_failure(Errno(error): Errno) -> ! {
    match os::get_limit(os::Resource::As) {
        libc::RLIM_INFINITY => fatal!(
            "cannot reserve address space for the shadow (errno {error}). It needs terabytes that \
             are never used, so vm.overcommit_memory must not be 2, and `ulimit -d` must be unlimited"
        ),
        limit => fatal!(
            "too little address space: `ulimit -v` allows {} MiB, and the shadow reserves terabytes \
             that are never used. Run with `ulimit -v unlimited`",
            limit >> 20
        ),
    }
}

/// Starts the runtime unless that is done. Libraries' constructors can get here before ours runs.
#[inline(always)]
pub fn ensure_started() {
    if !is_started() {
        start_once();
    }
}

/// # Safety
/// `sanitizers` is a C string.
#[unsafe(export_name = prustsan_abi::reject_mode_symbol!())]
unsafe extern "C" fn reject_mode(sanitizers: *const core::ffi::c_char) -> ! {
    ensure_started();
    // SAFETY: the caller's promise.
    let module = unsafe { core::ffi::CStr::from_ptr(sanitizers) }.to_string_lossy();
    let runtime = if prustsan_options::is_leak_only() { "leak" } else { MODE.sanitizers() };
    let cause = if module == runtime { " from another version of prustsan" } else { "" };
    prustsan_report::exit_with_error(&alloc::format!(
        "this code was built for {module} mode, but the program has the runtime of {runtime} \
         mode{cause}. Build all of it with one -fsanitize= value"
    ))
}

#[cfg(all(feature = "address", not(test)))]
#[unsafe(no_mangle)]
extern "C" fn __asan_init() {
    ensure_started();
}
