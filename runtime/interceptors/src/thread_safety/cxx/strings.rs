//! libstdc++'s copy-on-write strings. Inline code changes their reference count too, so its offset
//! is fixed, and it orders threads as an atomic does.

use core::sync::atomic::{AtomicI32, Ordering};

use prustsan_platform::Site;
use prustsan_thread_safety::local::with_task;

use super::{ReturnValue, intercept_cxx};

/// Makes `call`, which drops the text of an old string, or changes it if no other string has it.
///
/// # Safety
/// `string` is the address of a live string.
unsafe fn mutate_string(
    site: Site,
    string: usize,
    outlives_call: bool,
    call: &dyn Fn() -> ReturnValue,
) -> ReturnValue {
    unsafe {
        // The string is one pointer, to a text that follows its capacity and its count.
        let get_count = || {
            let text = *(string as *const *mut usize);
            // All empty strings have the same text, and nothing counts them.
            (*text.sub(2) != 0).then(|| AtomicI32::from_ptr(text.sub(1).cast()))
        };
        let Some(count) = get_count() else { return call() };
        let (is_shared, address) = (count.load(Ordering::Acquire) > 0, count.as_ptr().addr());
        with_task(|task| {
            task.decrements.push(site.frame, address);
            if is_shared {
                let capacity = *count.as_ptr().cast::<usize>().sub(1);
                let text = address + size_of::<usize>();
                task.shared_text = text..text + capacity + 1;
                task.release(address);
            } else {
                task.acquire(address);
            }
        });
        let result = call();
        with_task(|task| {
            // The other strings may have released the text meanwhile, leaving this one its only
            // owner.
            if outlives_call
                && is_shared
                && get_count().is_some_and(|now| core::ptr::eq(now, count))
            {
                task.acquire(address);
            }
            prustsan_thread_safety::decrements::unwind_to(task, site.frame);
        });
        result
    }
}

intercept_cxx! {
    _ZNSsD1Ev _ZNSsD2Ev
    = |site, original, string| mutate_string(site, string, false, &|| original(string))
}

// The members that look at the count, and those that the library may have inlined them into.
intercept_cxx! {
    _ZNSs9_M_mutateEmmm _ZNSs12_M_leak_hardEv _ZNSs7_M_leakEv _ZNSs14_M_replace_auxEmmmc
    _ZNSs15_M_replace_safeEmmPKcm _ZNSs7reserveEm _ZNSs7reserveEv _ZNSs6resizeEm _ZNSs6resizeEmc
    _ZNSs5clearEv _ZNSs5eraseEmm _ZNSs8pop_backEv _ZNSs9push_backEc _ZNSs5beginEv _ZNSs3endEv
    _ZNSs2atEm _ZNSsixEm _ZNSs4dataEv _ZNSs5frontEv _ZNSs4backEv
    _ZNSsaSERKSs _ZNSsaSEPKc _ZNSsaSEc _ZNSspLERKSs _ZNSspLEPKc _ZNSspLEc
    _ZNSs6assignERKSs _ZNSs6assignERKSsmm _ZNSs6assignEPKc _ZNSs6assignEPKcm _ZNSs6assignEmc
    _ZNSs6appendERKSs _ZNSs6appendERKSsmm _ZNSs6appendEPKc _ZNSs6appendEPKcm _ZNSs6appendEmc
    _ZNSs6insertEmRKSs _ZNSs6insertEmPKc _ZNSs6insertEmPKcm _ZNSs6insertEmmc
    _ZNSs7replaceEmmRKSs _ZNSs7replaceEmmPKc _ZNSs7replaceEmmPKcm _ZNSs7replaceEmmmc
    = |site, original, string, first, second, third, fourth| {
        mutate_string(site, string, true, &|| original(string, first, second, third, fourth))
    }
}
