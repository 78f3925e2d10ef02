//! This process and its threads: their names, limits, waits and use of memory.

use core::ffi::c_int;
use core::mem::MaybeUninit;
use core::sync::atomic::AtomicU32;
use core::time::Duration;

use rustix::fs::RawDir;
pub use rustix::process::Resource;
use rustix::process::{Rlimit, getrlimit, setrlimit};
use rustix::thread::futex;

use super::{Errno, File, read_start, with_free_descriptor};
use crate::arch::{PAGE, syscall};

pub fn process_id() -> c_int {
    rustix::process::getpid().as_raw_pid()
}

pub fn thread_id() -> c_int {
    rustix::thread::gettid().as_raw_pid()
}

pub use rustix::thread::sched_yield as yield_now;

/// Sleeps while `word` holds `value`, for at most `milliseconds`. May return early.
pub fn futex_wait(word: &AtomicU32, value: u32, milliseconds: Option<u64>) {
    let timeout = milliseconds.and_then(|total| Duration::from_millis(total).try_into().ok());
    _ = futex::wait(word, futex::Flags::PRIVATE, value, timeout.as_ref());
}

/// Wakes up to `count` threads that wait on `word`.
pub fn futex_wake(word: &AtomicU32, count: i32) {
    _ = futex::wake(word, futex::Flags::PRIVATE, count as u32);
}

/// Ends the process at once.
pub fn exit(status: c_int) -> ! {
    loop {
        // SAFETY: does not return.
        unsafe { syscall(libc::SYS_exit_group, [status as usize]) };
    }
}

/// The soft limit on a resource.
pub fn get_limit(resource: Resource) -> u64 {
    getrlimit(resource).current.unwrap_or(u64::MAX)
}

/// Sets the soft limit on a resource, and returns whether that was allowed.
pub fn set_limit(resource: Resource, soft: u64) -> bool {
    setrlimit(resource, Rlimit { current: Some(soft), ..getrlimit(resource) }).is_ok()
}

/// The bytes of the process that are in memory.
pub struct ResidentSize {
    pub total: usize,
    /// Without files and shared memory.
    pub private: usize,
}

pub fn get_resident_size() -> Option<ResidentSize> {
    let mut buffer = [0; 128];
    let mut pages = read_start(c"/proc/self/statm", &mut buffer)?.split(' ').skip(1);
    let mut next = || Some(pages.next()?.parse::<usize>().ok()? * PAGE);
    let (total, shared) = (next()?, next()?);
    Some(ResidentSize { total, private: total.saturating_sub(shared) })
}

/// Calls `visit` with the kernel's ID of each thread, without allocating.
pub fn for_each_thread_id(mut visit: impl FnMut(c_int)) -> Result<(), Errno> {
    let caller_id = thread_id();
    with_free_descriptor(|| {
        let helper_id = Some(thread_id()).filter(|&os_id| os_id != caller_id);
        let (directory, mut buffer) =
            (File::open(c"/proc/self/task")?, [MaybeUninit::uninit(); 1024]);
        let mut entries = RawDir::new(&directory.0, &mut buffer);
        while let Some(Ok(entry)) = entries.next() {
            let os_id = entry.file_name().to_str().ok().and_then(|name| name.parse().ok());
            os_id.filter(|_| os_id != helper_id).into_iter().for_each(&mut visit);
        }
        Ok(())
    })
}

/// Returns whether [`issue_process_barrier`] works. This is quick only while there is one thread.
pub fn register_process_barrier() -> bool {
    rustix::thread::membarrier(rustix::thread::MembarrierCommand::RegisterPrivateExpedited).is_ok()
}

/// Makes every running thread of the process execute a memory barrier.
pub fn issue_process_barrier() {
    _ = rustix::thread::membarrier(rustix::thread::MembarrierCommand::PrivateExpedited);
}
