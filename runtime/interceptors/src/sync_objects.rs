//! Mutexes, spin locks, read-write locks, condition variables and barriers, of pthreads and of C11.
//!
//! In glibc the C11 calls do not go through the public pthread ones. Both succeed with zero.

use core::ffi::{c_int, c_uint};

use libc::{
    pthread_barrier_t, pthread_cond_t, pthread_mutex_t, pthread_rwlock_t, pthread_spinlock_t,
    timespec,
};
use prustsan_checker::Checker;
use prustsan_checker::LockKind::{self, Opaque, ReadWrite};
use prustsan_platform::Site;

use crate::{checker, intercept};

/// Checks that an optional object is addressable.
#[inline(always)]
pub fn check_object<T>(site: Site, object: *const T, is_write: bool) {
    if !object.is_null() {
        checker().check_addressable(site, object.addr(), size_of::<T>(), is_write);
    }
}

trait Argument: Copy {
    #[inline(always)]
    fn check(self, _site: Site) {}
}

impl Argument for c_int {}
impl Argument for c_uint {}

impl<T> Argument for *const T {
    #[inline(always)]
    fn check(self, site: Site) {
        check_object(site, self, false);
    }
}

impl<T> Argument for *mut T {
    #[inline(always)]
    fn check(self, site: Site) {
        check_object(site, self, true);
    }
}

/// Each entry checks its arguments, and then calls `handler(site, address, EXTRA.., call)`, where
/// `address` is the first argument and `call` calls libc.
macro_rules! intercept_operations {
    ($($($name:ident)|+ ($($arguments:tt)*) => $handler:ident $extra:tt;)*) => {
        $(intercept_operations!(@each [$($name)+] ($($arguments)*) $handler $extra);)*
    };
    (@each [$($name:ident)+] $arguments:tt $handler:ident $extra:tt) => {
        $(intercept_operations!(@one $name $arguments $handler $extra);)+
    };
    (@one $name:ident ($object:ident: $object_type:ty $(, $argument:ident: $type:ty)*)
        $handler:ident ($($extra:expr),*)
    ) => {
        intercept! {
            fn $name(site; $object: $object_type $(, $argument: $type)*) -> c_int {
                $object.check(site);
                $($argument.check(site);)*
                $handler(site, $object.addr(), $($extra,)* || real($object $(, $argument)*))
            }
        }
    };
}

trait Call: FnOnce() -> c_int {}

impl<F: FnOnce() -> c_int> Call for F {}

#[inline(always)]
fn create(site: Site, address: usize, call: impl Call) -> c_int {
    let error = call();
    if error == 0 {
        checker().on_lock_created(site, address);
    }
    error
}

#[inline(always)]
fn destroy(site: Site, address: usize, has_result: bool, call: impl Call) -> c_int {
    let error = call();
    checker().on_lock_destroyed(site, address, error == 0 || !has_result);
    error
}

#[inline(always)]
fn lock(site: Site, address: usize, kind: LockKind, is_write: bool, call: impl Call) -> c_int {
    checker().lock(site, address, kind, is_write, false, call)
}

/// A wait with a deadline ends, so it is no part of a deadlock either.
#[inline(always)]
fn try_lock(site: Site, address: usize, kind: LockKind, is_write: bool, call: impl Call) -> c_int {
    checker().lock(site, address, kind, is_write, true, call)
}

#[inline(always)]
fn unlock(site: Site, address: usize, is_write: Option<bool>, call: impl Call) -> c_int {
    checker().on_unlocking(site, address, is_write);
    let error = call();
    checker().on_unlocked(site);
    error
}

/// For a call whose only argument is the mutex.
#[inline(always)]
fn check_rejection(site: Site, address: usize, error: c_int) -> c_int {
    if error == libc::EINVAL {
        checker().on_lock_rejected(site, address);
    }
    error
}

#[inline(always)]
fn lock_mutex(site: Site, address: usize, call: impl Call) -> c_int {
    check_rejection(site, address, lock(site, address, LockKind::Mutex, EXCLUSIVE, call))
}

#[inline(always)]
fn unlock_mutex(site: Site, address: usize, call: impl Call) -> c_int {
    check_rejection(site, address, unlock(site, address, Some(EXCLUSIVE), call))
}

#[inline(always)]
fn access_condition(site: Site, address: usize, is_write: bool, call: impl Call) -> c_int {
    checker().access_condition(site, address, is_write);
    call()
}

#[inline(always)]
fn wait_on_condition(site: Site, address: usize, mutex: Mutex, call: impl Call) -> c_int {
    checker().wait_on_condition(site, address, mutex.addr(), call)
}

/// # Safety
/// `attributes` is null or points at barrier attributes.
unsafe fn create_barrier(
    site: Site,
    address: usize,
    attributes: Attributes,
    count: c_uint,
    call: impl Call,
) -> c_int {
    unsafe {
        let mut sharing = libc::PTHREAD_PROCESS_PRIVATE;
        if !attributes.is_null() {
            libc::pthread_barrierattr_getpshared(attributes.cast(), &mut sharing);
        }
        let private_count = (sharing == libc::PTHREAD_PROCESS_PRIVATE).then_some(count);
        checker().on_barrier_creating(site, address, private_count);
        call()
    }
}

fn destroy_barrier(site: Site, address: usize, call: impl Call) -> c_int {
    checker().on_barrier_destroying(site, address);
    call()
}

#[inline(always)]
fn wait_at_barrier(site: Site, address: usize, call: impl Call) -> c_int {
    checker().wait_at_barrier(site, address, call)
}

const EXCLUSIVE: bool = true;
const SHARED: bool = false;

type Mutex = *mut pthread_mutex_t;
type SpinLock = *mut pthread_spinlock_t;
type RwLock = *mut pthread_rwlock_t;
type Condition = *mut pthread_cond_t;
type Barrier = *mut pthread_barrier_t;
type Deadline = *const timespec;
/// Every kind of attribute object has at least this size.
type Attributes = *const c_int;

intercept_operations! {
    pthread_mutex_init(mutex: Mutex, attributes: Attributes) => create();
    mtx_init(mutex: Mutex, kind: c_int) => create();
    pthread_mutex_destroy(mutex: Mutex) => destroy(true);
    mtx_destroy(mutex: Mutex) => destroy(false);
    pthread_mutex_lock(mutex: Mutex) => lock_mutex();
    mtx_lock(mutex: Mutex) => lock(LockKind::Mutex, EXCLUSIVE);
    pthread_mutex_trylock | mtx_trylock(mutex: Mutex) => try_lock(LockKind::Mutex, EXCLUSIVE);
    pthread_mutex_timedlock | mtx_timedlock(mutex: Mutex, time: Deadline)
        => try_lock(LockKind::Mutex, EXCLUSIVE);
    pthread_mutex_clocklock(mutex: Mutex, clock: c_int, time: Deadline)
        => try_lock(LockKind::Mutex, EXCLUSIVE);
    pthread_mutex_unlock(mutex: Mutex) => unlock_mutex();
    mtx_unlock(mutex: Mutex) => unlock(Some(EXCLUSIVE));

    pthread_spin_init(object: SpinLock, is_shared: c_int) => create();
    pthread_spin_destroy(object: SpinLock) => destroy(true);
    pthread_spin_lock(object: SpinLock) => lock(Opaque, EXCLUSIVE);
    pthread_spin_trylock(object: SpinLock) => try_lock(Opaque, EXCLUSIVE);
    pthread_spin_unlock(object: SpinLock) => unlock(Some(EXCLUSIVE));

    pthread_rwlock_init(object: RwLock, attributes: Attributes) => create();
    pthread_rwlock_destroy(object: RwLock) => destroy(true);
    pthread_rwlock_wrlock(object: RwLock) => lock(ReadWrite, EXCLUSIVE);
    pthread_rwlock_trywrlock(object: RwLock) => try_lock(ReadWrite, EXCLUSIVE);
    pthread_rwlock_timedwrlock(object: RwLock, time: Deadline) => try_lock(ReadWrite, EXCLUSIVE);
    pthread_rwlock_clockwrlock(object: RwLock, clock: c_int, time: Deadline)
        => try_lock(ReadWrite, EXCLUSIVE);
    pthread_rwlock_rdlock(object: RwLock) => lock(ReadWrite, SHARED);
    pthread_rwlock_tryrdlock(object: RwLock) => try_lock(ReadWrite, SHARED);
    pthread_rwlock_timedrdlock(object: RwLock, time: Deadline) => try_lock(ReadWrite, SHARED);
    pthread_rwlock_clockrdlock(object: RwLock, clock: c_int, time: Deadline)
        => try_lock(ReadWrite, SHARED);
    pthread_rwlock_unlock(object: RwLock) => unlock(None);

    pthread_cond_init(condition: Condition, attributes: Attributes) => access_condition(true);
    pthread_cond_destroy | cnd_init | cnd_destroy(condition: Condition) => access_condition(true);
    pthread_cond_signal | pthread_cond_broadcast | cnd_signal | cnd_broadcast(condition: Condition)
        => access_condition(false);
    pthread_cond_wait | cnd_wait(condition: Condition, mutex: Mutex) => wait_on_condition(mutex);
    pthread_cond_timedwait | cnd_timedwait(condition: Condition, mutex: Mutex, time: Deadline)
        => wait_on_condition(mutex);
    pthread_cond_clockwait(condition: Condition, mutex: Mutex, clock: c_int, time: Deadline)
        => wait_on_condition(mutex);

    pthread_barrier_init(barrier: Barrier, attributes: Attributes, count: c_uint)
        => create_barrier(attributes, count);
    pthread_barrier_destroy(barrier: Barrier) => destroy_barrier();
    pthread_barrier_wait(barrier: Barrier) => wait_at_barrier();
}
