//! libc's list of open streams.

use core::ffi::{c_int, c_void};

use libc::FILE;

unsafe extern "C" {
    fn _IO_list_lock();
    fn _IO_list_unlock();
    fn _IO_iter_begin() -> *mut c_void;
    fn _IO_iter_end() -> *mut c_void;
    fn _IO_iter_next(iterator: *mut c_void) -> *mut c_void;
    fn _IO_iter_file(iterator: *mut c_void) -> *mut FILE;
    fn __fpending(stream: *mut FILE) -> usize;
    fn ftrylockfile(stream: *mut FILE) -> c_int;
    fn funlockfile(stream: *mut FILE);
    fn fflush_unlocked(stream: *mut FILE) -> c_int;
}

/// Writes every stream's pending output. Unlike `fflush(NULL)`, this does not wait for a stream
/// that another thread has locked, as one that is blocked in `fgets` has.
pub fn flush_streams() {
    // SAFETY: the list's lock keeps each stream open.
    unsafe {
        _IO_list_lock();
        let mut iterator = _IO_iter_begin();
        while iterator != _IO_iter_end() {
            let stream = _IO_iter_file(iterator);
            if __fpending(stream) > 0 {
                let is_locked = ftrylockfile(stream) == 0;
                fflush_unlocked(stream);
                if is_locked {
                    funlockfile(stream);
                }
            }
            iterator = _IO_iter_next(iterator);
        }
        _IO_list_unlock();
    }
}
