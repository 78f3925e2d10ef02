//! Calls that move to another stack, or far up this one.

use core::ffi::c_int;

use prustsan_checker::Checker;
use prustsan_platform::arch::jump_target;
use prustsan_platform::intercept_before;

use crate::start::ensure_started;
use crate::{checker, intercept};

macro_rules! intercept_jumps {
    ($($name:ident)*) => {intercept! {$(
        fn $name(_; buffer: *const usize, value: c_int) {
            checker().on_jump(jump_target(buffer));
            real(buffer, value)
        }
    )*}};
}

intercept_jumps!(longjmp _longjmp siglongjmp __longjmp_chk);

unsafe extern "C" fn before_makecontext(context: usize, _: usize) {
    unsafe {
        ensure_started();
        let stack = (*(context as *const libc::ucontext_t)).uc_stack;
        checker().on_new_context(stack.ss_sp.addr()..stack.ss_sp.addr() + stack.ss_size);
    }
}

intercept_before!(makecontext => before_makecontext);
