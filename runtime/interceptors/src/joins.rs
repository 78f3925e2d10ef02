//! Joining, detaching and exiting threads.

use core::ffi::c_int;

use prustsan_checker::Checker;

use crate::{checker, intercept};

macro_rules! intercept_joins {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {intercept! {$(
        fn $name(site; handle: usize, result: *const $result $(, $argument: $type)*) -> c_int {
            crate::sync_objects::check_object(site, result, true);
            let error = checker().join_thread(handle, || real(handle, result $(, $argument)*));
            if error == 0 && !result.is_null() {
                checker().record_access(site, result.addr(), size_of::<$result>(), true);
            }
            error
        }
    )*}};
}

intercept_joins! {
    pthread_join() -> usize;
    pthread_tryjoin_np() -> usize;
    pthread_timedjoin_np(deadline: usize) -> usize;
    pthread_clockjoin_np(clock: c_int, deadline: usize) -> usize;
    thrd_join() -> c_int;
}

intercept! {
    fn pthread_detach(_; handle: usize) -> c_int {
        checker().detach_thread(handle, || real(handle))
    }

    fn thrd_detach(_; handle: usize) -> c_int {
        checker().detach_thread(handle, || real(handle))
    }

    fn pthread_exit(_; result: usize) {
        checker().on_thread_returned(result);
        real(result)
    }
}
