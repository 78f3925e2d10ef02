//! What `/proc` says about another thread. Nothing here allocates.

use core::ffi::{CStr, c_int, c_long};
use core::fmt::Write;

use prustsan_platform::os::{self, STOP_SIGNAL};

/// The system call in which a thread is blocked.
#[derive(Clone, Copy)]
pub struct BlockingCall {
    pub number: c_long,
    pub arguments: [usize; 6],
    pub return_address: usize,
}

pub enum TaskState {
    Runnable,
    Blocked(BlockingCall),
    /// Blocked outside a system call, exited, or hidden from `/proc`.
    Unknown,
}

/// Reads the start of `/proc/self/task/{os_id}/{name}` into `buffer`.
fn read_task_file<'a>(os_id: c_int, name: &str, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
    let mut path = arrayvec::ArrayString::<64>::new();
    write!(path, "/proc/self/task/{os_id}/{name}\0").ok()?;
    let path = CStr::from_bytes_with_nul(path.as_bytes()).ok()?;
    os::with_free_descriptor(|| os::File::open(path).ok()?.read(buffer))
}

/// The field of the thread's `stat` file that proc(5) gives this `number`, which is 3 or more.
fn read_stat_field(os_id: c_int, number: usize, buffer: &mut [u8]) -> Option<&str> {
    let after_name = read_task_file(os_id, "stat", buffer)?.rsplit(|&byte| byte == b')').next()?;
    core::str::from_utf8(after_name).ok()?.split_whitespace().nth(number - 3)
}

pub fn read_state(os_id: c_int) -> TaskState {
    let mut buffer = [0; 256];
    match read_task_file(os_id, "syscall", &mut buffer) {
        Some(b"running\n") => TaskState::Runnable,
        Some(text) => parse_blocking_call(text).map_or(TaskState::Unknown, TaskState::Blocked),
        // A process that is not dumpable cannot read its own `syscall` files.
        None if read_stat_field(os_id, 3, &mut [0; 128]) == Some("R") => TaskState::Runnable,
        None => TaskState::Unknown,
    }
}

fn parse_blocking_call(text: &[u8]) -> Option<BlockingCall> {
    let mut words = core::str::from_utf8(text).ok()?.split_whitespace();
    let number = words.next()?.parse().ok().filter(|&number| number >= 0)?;
    let mut values = [0; 8];
    for value in &mut values {
        *value = usize::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok()?;
    }
    let [arguments @ .., _stack_pointer, return_address] = values;
    Some(BlockingCall { number, arguments, return_address })
}

/// A main thread that has exited stays listed, as a zombie.
pub fn is_alive(os_id: c_int) -> bool {
    os::signal_thread(os_id, 0).is_ok()
        && !matches!(read_stat_field(os_id, 3, &mut [0; 128]), Some("Z" | "X"))
}

/// Whether the thread's signal mask holds [`STOP_SIGNAL`], as after a raw `rt_sigprocmask` or in an
/// io_uring worker.
pub fn is_stop_signal_blocked(os_id: c_int) -> bool {
    let mut buffer = [0; 4096];
    let status = read_task_file(os_id, "status", &mut buffer).unwrap_or_default();
    let field =
        status.split(|&byte| byte == b'\n').find_map(|line| line.strip_prefix(b"SigBlk:\t"));
    field
        .and_then(|digits| u64::from_str_radix(core::str::from_utf8(digits).ok()?, 16).ok())
        .is_some_and(|mask| mask & 1 << (STOP_SIGNAL - 1) != 0)
}
