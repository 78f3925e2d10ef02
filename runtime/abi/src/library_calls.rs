//! Library functions that order threads where no interceptor can see it: the library uses futexes
//! or inline system calls, or is linked privately. Thread mode announces the calls to them.

/// `fn(effect: CallEffect, object: *const ())`, which comes before or after such a call.
pub const RECORD_CALL: &str = "__prustsan_record_call";

/// What a call does with the object that one of its arguments points at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum CallEffect {
    Acquire,
    Release,
    RingCreated,
    RingClosing,
    RingSubmit,
    RingWait,
}

/// For which results the effect after a call applies. For the others, `object` is null.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Always,
    NonZero,
    NonNegative,
}

/// Functions with the same effects.
pub struct LibraryCalls {
    /// Separated by spaces.
    pub names: &'static str,
    /// The index of the argument that points at the object.
    pub argument: u32,
    pub before: Option<CallEffect>,
    pub after: Option<(CallEffect, Condition)>,
}

const fn describe_calls(
    argument: u32,
    before: Option<CallEffect>,
    after: Option<(CallEffect, Condition)>,
    names: &'static str,
) -> LibraryCalls {
    LibraryCalls { names, argument, before, after }
}

pub const LIBRARY_CALLS: &[LibraryCalls] = {
    use CallEffect::*;
    use Condition::*;
    &[
        describe_calls(
            0,
            None,
            Some((Acquire, Always)),
            "__cxa_guard_acquire g_mutex_lock g_bit_lock g_pointer_bit_lock g_once_init_enter \
             g_once_init_enter_pointer g_async_queue_lock",
        ),
        describe_calls(
            0,
            None,
            Some((Acquire, NonZero)),
            "g_mutex_trylock g_bit_trylock g_pointer_bit_trylock g_async_queue_pop \
             g_async_queue_try_pop g_async_queue_timeout_pop g_async_queue_timed_pop",
        ),
        describe_calls(
            0,
            Some(Release),
            None,
            "__cxa_guard_release __cxa_guard_abort g_mutex_unlock g_bit_unlock \
             g_pointer_bit_unlock g_once_init_leave g_once_init_leave_pointer \
             g_async_queue_unlock g_async_queue_push g_async_queue_push_front \
             g_async_queue_push_sorted",
        ),
        describe_calls(
            0,
            Some(Release),
            Some((Acquire, Always)),
            "g_async_queue_pop_unlocked g_async_queue_timeout_pop_unlocked \
             g_async_queue_timed_pop_unlocked",
        ),
        describe_calls(1, Some(Release), Some((Acquire, Always)), "g_cond_wait g_cond_wait_until"),
        describe_calls(
            1,
            None,
            Some((RingCreated, NonNegative)),
            "io_uring_queue_init io_uring_queue_init_params io_uring_queue_init_mem",
        ),
        describe_calls(0, Some(RingClosing), None, "io_uring_queue_exit"),
        describe_calls(0, Some(RingSubmit), None, "io_uring_submit"),
        describe_calls(
            0,
            Some(RingSubmit),
            Some((RingWait, Always)),
            "io_uring_submit_and_wait io_uring_submit_and_wait_timeout \
             io_uring_submit_and_wait_min_timeout io_uring_submit_and_get_events",
        ),
        describe_calls(
            0,
            None,
            Some((RingWait, Always)),
            "__io_uring_get_cqe io_uring_wait_cqes io_uring_wait_cqe_timeout \
             io_uring_wait_cqes_min_timeout io_uring_peek_batch_cqe",
        ),
    ]
};
