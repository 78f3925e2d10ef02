//! Clocks, timers and dates. libc loads the time zone under a lock of its own.

use libc::{clockid_t, itimerspec, itimerval, time_t, timespec, timeval, tm};
use prustsan_platform::os;

use crate::library::prelude::*;

/// A sleep stores the remaining time only if a signal interrupted it.
fn check_remaining_time(site: Site, left: *const timespec, error: c_int) {
    if error == libc::EINTR {
        writes(site, left, 1);
    }
}

/// `strftime` gives zero if the result did not fit, and what it wrote then is not defined.
fn check_formatted_time<C>(site: Site, to: *const C, length: usize) {
    if length != 0 {
        writes(site, to, length + 1);
    }
}

/// `timeb`: the seconds, and then three shorts.
type Timeb = [u16; 7];

describe! {
    time(now: Set<time_t>) -> time_t;
    gettimeofday(now: Set<timeval>, zone: Set<[c_int; 2]>) -> Status;
    ftime(now: Set<Timeb>) -> Status;
    times(spent: Set<libc::tms>) -> c_long;
    timespec_get(now: Out<timespec>, base: c_int) -> Positive;
    clock_gettime | clock_getres(clock: clockid_t, value: Out<timespec>) -> Status;
    clock_settime(clock: clockid_t, value: In<timespec>) -> Status;
    clock_getcpuclockid(process: c_int, clock: Out<clockid_t>) -> Code;
    nanosleep(duration: In<timespec>, left: *const timespec) -> c_int {
        after(status): check_remaining_time(left, if status < 0 { os::errno() } else { 0 })
    };
    clock_nanosleep(
        clock: clockid_t, flags: c_int, duration: In<timespec>, left: *const timespec
    ) -> c_int {
        after(error): check_remaining_time(left, if flags == libc::TIMER_ABSTIME { 0 } else { error })
    };

    getitimer(which: c_int, value: Out<itimerval>) -> Status;
    setitimer(which: c_int, value: In<itimerval>, old: Out<itimerval>) -> Status;
    timer_create(clock: clockid_t, event: In<libc::sigevent>, timer: Out<Bytes>) -> Status;
    timer_delete(timer: Bytes) -> Status;
    timer_gettime(timer: Bytes, value: Out<itimerspec>) -> Status;
    timer_settime(
        timer: Bytes, flags: c_int, value: In<itimerspec>, old: Out<itimerspec>
    ) -> Status;
    timerfd_gettime(file: File, value: Out<itimerspec>) -> Status;
    timerfd_settime(
        file: Sink, flags: c_int, value: In<itimerspec>, old: Out<itimerspec>
    ) -> Status;

    tzset() -> ();
    localtime | gmtime(time: In<time_t>) -> Shared<tm>;
    localtime_r | gmtime_r(time: In<time_t>, date: Set<tm>) -> Bytes;
    mktime | timegm | timelocal(date: Set<tm>) -> time_t;
    ctime(time: In<time_t>) -> Written;
    ctime_r(time: In<time_t>, to: Chars) -> Written;
    asctime(date: In<tm>) -> Written;
    asctime_r(date: In<tm>, to: Chars) -> Written;
    strftime(to: Chars, capacity: usize, format: Text, date: In<tm>) -> usize {
        after(length): check_formatted_time(to, length)
    };
    strftime_l | __strftime_l(
        to: Chars, capacity: usize, format: Text, date: In<tm>, locale: usize
    ) -> usize {
        after(length): check_formatted_time(to, length)
    };
    wcsftime(to: WideChars, capacity: usize, format: WideText, date: In<tm>) -> usize {
        after(length): check_formatted_time(to, length)
    };
    strptime(text: Chars, format: Text, date: Out<tm>) -> Chars {
        after(end): check_prefix(text, count_between(text, end))
    };
}
