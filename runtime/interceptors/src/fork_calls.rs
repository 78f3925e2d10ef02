//! The calls that fork. Those that skip libc's fork handlers run the runtime's here.

use core::ffi::{c_int, c_long, c_void};

use prustsan_checker::Checker;
use prustsan_platform::mapping::to_libc_result;
use prustsan_platform::{Site, arch, os};
use prustsan_report::fatal;

use crate::start::ensure_started;
use crate::{checker, fork, intercept};

const TEMPORARY_STACK_SIZE: usize = 8 << 20;

/// Calls `work` with the top of a new stack.
fn with_temporary_stack<T>(work: impl FnOnce(usize) -> T) -> T {
    let start = os::map(TEMPORARY_STACK_SIZE)
        .unwrap_or_else(|error| fatal!("cannot map a stack for a fork (errno {})", error.0));
    let result = work(start + TEMPORARY_STACK_SIZE);
    // SAFETY: `work` has left the stack.
    unsafe { os::unmap(start..start + TEMPORARY_STACK_SIZE) };
    result
}

/// Runs `call` on a stack that the kernel copies. A fiber's or a thread's may be a heap block.
fn run_on_private_stack<T: Default>(mut call: impl FnMut() -> T) -> T {
    if !checker().is_aliased(arch::stack_pointer()) {
        return call();
    }
    let mut result = T::default();
    // SAFETY: the stack is new.
    with_temporary_stack(|top| unsafe { arch::run_on_stack(top, &mut || result = call()) });
    result
}

/// The arguments of `clone` that matter to the runtime.
#[derive(Clone, Copy, Default)]
struct CloneRequest {
    flags: usize,
    child_id_address: usize,
}

impl CloneRequest {
    /// The request of a raw system call, if that forks and returns twice.
    fn from_system_call(number: c_long, arguments: [usize; 4]) -> Option<CloneRequest> {
        let (flags, stack, child_id_address) = match number {
            arch::syscalls::FORK => (0, 0, 0),
            libc::SYS_clone => {
                (arguments[0], arguments[1], arguments[arch::syscalls::CLONE_CHILD_ID_INDEX])
            }
            libc::SYS_clone3 => {
                let mut fields = [[0; 8]; 6];
                os::try_read_memory(arguments[0], fields.as_flattened_mut()).then_some(())?;
                let [flags, _, child_id_address, _, _, stack] = fields.map(usize::from_ne_bytes);
                (flags, stack, child_id_address)
            }
            _ => return None,
        };
        Some(CloneRequest { flags, child_id_address }).filter(|it| it.is_fork() && stack == 0)
    }

    /// Whether the child gets its own memory, and keeps the thread-local storage of the runtime.
    fn is_fork(self) -> bool {
        self.flags & (libc::CLONE_VM | libc::CLONE_SETTLS) as usize == 0
    }

    /// Makes `call`, which returns 0 in the child, between the runtime's fork handlers.
    fn run_with_handlers(self, mut call: impl FnMut() -> c_long) -> c_long {
        run_on_private_stack(|| {
            fork::prepare();
            let result = call();
            // SAFETY: follows `prepare`.
            unsafe { if result == 0 { self.finish_in_child() } else { fork::finish_in_parent() } };
            result
        })
    }

    /// # Safety
    /// As for [`fork::finish_in_child`].
    unsafe fn finish_in_child(self) {
        unsafe {
            fork::finish_in_child();
            // The heap was not mapped when the kernel tried this store.
            if self.flags & libc::CLONE_CHILD_SETTID as usize != 0
                && checker().is_aliased(self.child_id_address)
            {
                (self.child_id_address as *mut c_int).write_unaligned(os::thread_id());
            }
        }
    }
}

type CloneRoutine = unsafe extern "C" fn(*mut c_void) -> c_int;

struct CloneStart {
    request: CloneRequest,
    routine: CloneRoutine,
    argument: *mut c_void,
    stack_top: usize,
}

/// Starts on a temporary stack, since the program's may be a heap block.
unsafe extern "C" fn start_clone_child(start: *mut c_void) -> c_int {
    unsafe {
        let CloneStart { request, routine, argument, stack_top } =
            start.cast::<CloneStart>().read();
        request.finish_in_child();
        let mut status = 0;
        arch::run_on_stack(stack_top & !15, &mut || status = routine(argument));
        status
    }
}

intercept! {
    fn fork(_) -> c_int {
        run_on_private_stack(|| real())
    }

    fn daemon(_; keeps_directory: c_int, keeps_descriptors: c_int) -> c_int {
        run_on_private_stack(|| real(keeps_directory, keeps_descriptors))
    }

    fn forkpty(_; master: usize, name: usize, settings: usize, window_size: usize) -> c_int {
        run_on_private_stack(|| real(master, name, settings, window_size))
    }

    fn _Fork(_) -> c_int {
        CloneRequest::default().run_with_handlers(|| real().into()) as c_int
    }

    fn clone(
        _;
        routine: Option<CloneRoutine>,
        stack_top: usize,
        flags: c_int,
        argument: *mut c_void,
        parent_id_address: usize,
        thread_pointer: usize,
        child_id_address: usize,
    ) -> c_int {
        let request = CloneRequest { flags: flags as usize, child_id_address };
        let call = move |routine, stack_top, argument| {
            real(routine, stack_top, flags, argument, parent_id_address, thread_pointer, child_id_address)
        };
        let Some(routine) = routine.filter(|_| request.is_fork() && stack_top != 0) else {
            return call(routine, stack_top, argument);
        };
        let mut start = CloneStart { request, routine, argument, stack_top };
        with_temporary_stack(|top| {
            request.run_with_handlers(|| call(Some(start_clone_child), top, (&raw mut start).cast()).into())
        }) as c_int
    }

    fn syscall(
        _site;
        number: c_long,
        first: usize,
        second: usize,
        third: usize,
        fourth: usize,
        fifth: usize,
        sixth: usize,
    ) -> c_long {
        let call = || real(number, first, second, third, fourth, fifth, sixth);
        match CloneRequest::from_system_call(number, [first, second, third, fourth]) {
            Some(request) => request.run_with_handlers(call),
            #[cfg(all(feature = "thread", not(test)))]
            None => prustsan_thread_safety::system_calls::run(_site, number, [first, second], call),
            #[cfg(not(all(feature = "thread", not(test))))]
            None => call(),
        }
    }
}

prustsan_platform::intercept_vfork!(prepare_vfork, finish_vfork);

extern "C" fn prepare_vfork() {
    ensure_started();
    checker().before_vfork();
}

extern "C" fn finish_vfork(result: isize) -> c_int {
    if result > 0 {
        checker().after_vfork(Site::current().frame_base());
    }
    to_libc_result(os::decode_result(result)) as c_int
}
