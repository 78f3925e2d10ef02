//! The calls that exit without running exit handlers.

use core::ffi::c_int;

use crate::exit::resolve_status;
use crate::intercept;

intercept! {
    fn _exit(_; status: c_int) {
        real(resolve_status(status))
    }

    fn _Exit(_; status: c_int) {
        real(resolve_status(status))
    }
}
