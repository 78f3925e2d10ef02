//! The functions that drop a reference to an exception, a locale or a future's shared state: see
//! [`prustsan_thread_safety::decrements`]. The offsets here are part of each library's ABI.

use core::sync::atomic::{AtomicUsize, Ordering};

use prustsan_platform::modules::find_extent;
use prustsan_platform::{Site, program_hooks};
use prustsan_thread_safety::decrements::{self, decrement};
use prustsan_thread_safety::local::with_task;

use super::{ReturnValue, intercept_cxx, read_word};
use crate::libraries::find_function_for_caller;

const WORD: usize = size_of::<usize>();
/// The offsets of the strong and the weak count in libc++'s `__shared_weak_count`.
const STRONG_COUNT: usize = WORD;
const WEAK_COUNT: usize = 2 * WORD;

program_hooks! {
    fn linked_exception_globals() -> extern "C" fn() -> usize = "__cxa_get_globals";
}

/// The thrown object of the innermost active handler. `library` is an address in the C++ library.
///
/// # Safety
/// The thread is in a handler.
unsafe fn find_caught_exception(library: usize) -> Option<usize> {
    unsafe {
        /// The size of `_Unwind_Exception` in words. The thrown object follows it.
        const UNWIND_HEADER_SIZE: usize = 4;
        /// For each library: the exception class without its last byte, the index of the unwind header
        /// in `__cxa_exception`, and that of the thrown object's address in a dependent exception.
        const LAYOUTS: [(&[u8; 7], usize, usize); 2] = [(b"GNUCC++", 10, 0), (b"CLNGC++", 12, 1)];
        let get_globals = linked_exception_globals().or_else(|| {
            let address = find_function_for_caller(library, c"__cxa_get_globals")?;
            Some(core::mem::transmute::<usize, extern "C" fn() -> usize>(address))
        })?;
        let header = Some(read_word(get_globals(), 0)).filter(|&header| header != 0)?;
        // Of a foreign exception only the unwind header exists, so this address may be unmapped.
        LAYOUTS.iter().find_map(|&(vendor, unwind_index, object_index)| {
            let mut bytes = [0; WORD];
            let address = header + unwind_index * WORD;
            if prustsan_allocator::HEAP.find_nearest_block(address).is_some() {
                bytes = read_word(header, unwind_index).to_ne_bytes();
            } else {
                prustsan_platform::os::try_read_memory(address, &mut bytes);
            }
            let [class @ .., is_dependent] = usize::from_ne_bytes(bytes).to_be_bytes();
            (class == *vendor).then(|| match is_dependent {
                0 => address + UNWIND_HEADER_SIZE * WORD,
                _ => read_word(header, object_index),
            })
        })
    }
}

intercept_cxx! {
    __cxa_begin_catch = |site, original, exception| {
        with_task(|task| decrements::unwind_to(task, site.frame));
        original(exception)
    }
}

intercept_cxx! {
    __cxa_end_catch = |site, original| {
        let is_concurrent = with_task(|task| task.tracks_order()) == Some(true);
        let object = is_concurrent.then(|| find_caught_exception(original as usize));
        decrement(site, object.flatten(), || original())
    }
}

intercept_cxx! {
    __cxa_decrement_exception_refcount
    = |site, original, object| decrement(site, [object], || original(object))
}

// libstdc++'s `exception_ptr`.
intercept_cxx! {
    _ZNSt15__exception_ptr13exception_ptr10_M_releaseEv
    = |site, original, pointer| decrement(site, [read_word(pointer, 0)], || original(pointer))
}

// Copies of a `runtime_error` or `logic_error` share their message.
intercept_cxx! {
    _ZNSt13runtime_errorD1Ev _ZNSt13runtime_errorD2Ev _ZNSt13runtime_erroraSERKS_
    _ZNSt11logic_errorD1Ev _ZNSt11logic_errorD2Ev _ZNSt11logic_erroraSERKS_
    = |site, original, error, other| decrement(site, [read_word(error, 1)], || original(error, other))
}

intercept_cxx! {
    _ZNSt3__119__shared_weak_count14__release_weakEv
    = |site, original, counts| decrement(site, [counts + WEAK_COUNT], || original(counts))
}

// libc++'s futures and promises of void. Inline code changes the same count.
intercept_cxx! {
    _ZNSt3__17promiseIvED1Ev _ZNSt3__17promiseIvED2Ev
    _ZNSt3__16futureIvED1Ev _ZNSt3__16futureIvED2Ev _ZNSt3__16futureIvE3getEv
    _ZNSt3__113shared_futureIvED1Ev _ZNSt3__113shared_futureIvED2Ev
    _ZNSt3__113shared_futureIvEaSERKS1_
    = |site, original, handle, other| {
        let state = Some(read_word(handle, 0)).filter(|&state| state != 0);
        decrement(site, state.map(|state| state + STRONG_COUNT), || original(handle, other))
    }
}

// libc++'s `set_value_at_thread_exit` and its siblings keep a reference until the thread exits.
intercept_cxx! {
    _ZNSt3__115__thread_struct27__make_ready_at_thread_exitEPNS_17__assoc_sub_stateE
    = |_, original, thread, state| {
        with_task(|task| task.decrements.push_until_exit(state + STRONG_COUNT));
        original(thread, state)
    }
}

/// libstdc++'s `_State_baseV2::_Make_ready::_S_run`.
static MAKE_READY: AtomicUsize = AtomicUsize::new(0);

/// Replaces [`MAKE_READY`], which locks a `weak_ptr` to the shared state and stores its status.
unsafe extern "C" fn make_ready(entry: usize) -> ReturnValue {
    unsafe {
        const STATUS: usize = 2 * WORD;
        let (state, counts) = (read_word(entry, 2), read_word(entry, 3));
        let original: extern "C" fn(usize) -> ReturnValue =
            core::mem::transmute(MAKE_READY.load(Ordering::Relaxed));
        let _frame = prustsan_platform::FrameGuard;
        let [strong_count, weak_count] = [counts + WORD, counts + WORD + size_of::<u32>()];
        decrement(Site::current(), [state + STATUS, strong_count, weak_count], || original(entry))
    }
}

// `_Make_ready::_M_set` registers that callback for the thread's exit.
intercept_cxx! {
    _ZNSt13__future_base13_State_baseV211_Make_ready6_M_setEv = |_, original, entry| {
        let result = original(entry);
        let callback = (entry as *mut usize).add(1).replace(make_ready as *const () as usize);
        MAKE_READY.store(callback, Ordering::Relaxed);
        result
    }
}

/// Whether a locale's implementation is the classic one, which is static and never destroyed. Every
/// stream drops it several times, and each drop would begin an epoch.
fn is_classic(implementation: usize) -> bool {
    static CLASSIC: AtomicUsize = AtomicUsize::new(0);
    if implementation != CLASSIC.load(Ordering::Relaxed) {
        if find_extent(implementation).is_none() {
            return false;
        }
        CLASSIC.store(implementation, Ordering::Relaxed);
    }
    true
}

/// Makes `call`, which drops a reference to a locale's `implementation`. That may in turn drop the
/// facets in `tables`, each an address and a length, which other locales may share.
///
/// # Safety
/// The tables are live.
unsafe fn drop_locale(
    site: Site,
    implementation: usize,
    tables: &[(usize, usize)],
    call: impl FnOnce() -> ReturnValue,
) -> ReturnValue {
    unsafe {
        if is_classic(implementation) {
            return call();
        }
        let entries = |&(table, length)| (0..length).map(move |index| read_word(table, index));
        let is_dynamic = |&facet: &usize| facet != 0 && find_extent(facet).is_none();
        let facets = tables.iter().flat_map(entries).filter(is_dynamic);
        decrement(site, facets.chain([implementation]), call)
    }
}

// Destroying a locale and assigning to one, in libstdc++.
intercept_cxx! {
    _ZNSt6localeD1Ev _ZNSt6localeD2Ev _ZNSt6localeaSERKS_ = |site, original, locale, other| {
        let implementation = read_word(locale, 0);
        let [facets, length, caches] = [1, 2, 3].map(|index| read_word(implementation, index));
        let tables = [(facets, length), (caches, length)];
        drop_locale(site, implementation, &tables, || original(locale, other))
    }
}

// The same in libc++.
intercept_cxx! {
    _ZNSt3__16localeD1Ev _ZNSt3__16localeD2Ev _ZNSt3__16localeaSERKS0_
    = |site, original, locale, other| {
        let implementation = read_word(locale, 0);
        let [start, end] = [2, 3].map(|index| read_word(implementation, index));
        let tables = [(start, (end - start) / WORD)];
        drop_locale(site, implementation, &tables, || original(locale, other))
    }
}
