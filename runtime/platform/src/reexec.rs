//! Running the program again from its start, with the same arguments.

use alloc::vec::Vec;
use core::ffi::{CStr, c_char};

use crate::arch::syscall;
use crate::os;

/// Returns only if `execve` fails.
///
/// # Safety
/// `variables` is an environment, and no code of the program has run.
pub unsafe fn reexec(variables: *const *const c_char) {
    unsafe {
        let execute = |path: &CStr, arguments: *const *const c_char| {
            syscall(libc::SYS_execve, [path.as_ptr().addr(), arguments.addr(), variables.addr()]);
        };
        // Run as `ld.so OPTIONS PROGRAM`, the dynamic linker has removed its own arguments.
        let is_run_by_linker = libc::getauxval(libc::AT_BASE) == 0;
        if !is_run_by_linker {
            // The original path keeps the process's name, which /proc/self/exe would change.
            let path = CStr::from_ptr(libc::getauxval(libc::AT_EXECFN) as *const c_char);
            execute(path, os::get_arguments().add(count_interpreter_arguments(path)));
        }
        let Ok(command_line) = crate::file::read(b"/proc/self/cmdline") else { return };
        let words =
            command_line.split_inclusive(|&byte| byte == 0).map(|word| word.as_ptr().cast());
        let arguments: Vec<*const c_char> = words.chain([core::ptr::null()]).collect();
        execute(c"/proc/self/exe", arguments.as_ptr());
    }
}

/// How many arguments the kernel inserted before `path`, if that is a script. It will insert them
/// again.
fn count_interpreter_arguments(path: &CStr) -> usize {
    if os::read_start(path, &mut [0; 2]) != Some("#!") {
        return 0;
    }
    // SAFETY: an array of C strings that ends with a null.
    let arguments = (0..).map(|index| unsafe { *os::get_arguments().add(index) });
    let arguments = arguments.take_while(|argument| !argument.is_null());
    // SAFETY: as above.
    let index = arguments.skip(1).position(|argument| unsafe { CStr::from_ptr(argument) } == path);
    index.map_or(0, |index| index + 1)
}
