//! `<sanitizer/tsan_interface_atomic.h>`. Each operation is made of compare-exchanges.

use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use prustsan_abi::thread::{AtomicOperation, MemoryOrder};
use prustsan_platform::Site;

use crate::atomics::{self, __prustsan_fence};
use crate::task::Accessor;

trait Word: Copy + PartialEq + Default {
    /// Returns what was there.
    unsafe fn compare_exchange(pointer: *mut Self, expected: Self, new: Self) -> Self;

    unsafe fn load(pointer: *mut Self) -> Self {
        // SAFETY: the program passes valid pointers, as the interface's header requires.
        unsafe { Self::compare_exchange(pointer, Self::default(), Self::default()) }
    }
}

macro_rules! words {
    ($($type:ty: $atomic:ty),*) => {$(
        impl Word for $type {
            unsafe fn compare_exchange(pointer: *mut $type, expected: $type, new: $type) -> $type {
                // SAFETY: the program passes valid pointers, as the interface's header requires.
                unsafe {
                    let result = <$atomic>::from_ptr(pointer).compare_exchange(expected, new, SeqCst, SeqCst);
                    result.unwrap_or_else(|found| found)
                }
            }

            unsafe fn load(pointer: *mut $type) -> $type {
                // SAFETY: the program passes valid pointers, as the interface's header requires.
                unsafe {
                    <$atomic>::from_ptr(pointer).load(SeqCst)
                }
            }
        }
    )*};
}

words!(u8: AtomicU8, u16: AtomicU16, u32: AtomicU32, u64: AtomicU64);

impl Word for u128 {
    unsafe fn compare_exchange(pointer: *mut u128, expected: u128, new: u128) -> u128 {
        // SAFETY: the program passes valid pointers, as the interface's header requires.
        unsafe { prustsan_platform::arch::compare_exchange_wide(pointer, expected, new) }
    }
}

/// Stores what `change` makes of the old value, which it returns. Where that is nothing, this is a
/// load with the second order.
#[inline(never)]
unsafe fn perform_operation<T: Word>(
    site: Site,
    pointer: *mut T,
    effects: u64,
    [order, load_order]: [MemoryOrder; 2],
    change: &dyn Fn(T) -> Option<T>,
) -> T {
    // SAFETY: the program passes valid pointers, as the interface's header requires.
    unsafe {
        let mut operation = AtomicOperation::new(effects, order, size_of::<T>() as u64);
        let token = atomics::begin(pointer.addr(), operation);
        let old = loop {
            let old = T::load(pointer);
            match change(old) {
                Some(new) if T::compare_exchange(pointer, old, new) != old => continue,
                Some(_) => {}
                None => {
                    operation =
                        AtomicOperation::new(AtomicOperation::LOAD, load_order, operation.size())
                }
            }
            break old;
        };
        atomics::end(site, Accessor::Library, pointer.addr(), operation, token);
        old
    }
}

macro_rules! interface {
    ($($bits:literal $type:ty)*) => {$(
        interface! {
            @updates $bits $type:
            "store" STORE |_, new| new,
            "exchange" UPDATE |_, new| new,
            "fetch_add" UPDATE <$type>::wrapping_add,
            "fetch_sub" UPDATE <$type>::wrapping_sub,
            "fetch_and" UPDATE |old, operand| old & operand,
            "fetch_or" UPDATE |old, operand| old | operand,
            "fetch_xor" UPDATE |old, operand| old ^ operand,
            "fetch_nand" UPDATE |old, operand| !(old & operand)
        }
        interface!(@compare $bits $type: "weak" "strong");
        const _: () = {
            #[unsafe(export_name = concat!("__tsan_atomic", $bits, "_load"))]
            unsafe extern "C" fn load(pointer: *mut $type, order: MemoryOrder) -> $type {
                // SAFETY: the program passes valid pointers, as the interface's header requires.
                unsafe {
                    perform_operation(Site::current(), pointer, AtomicOperation::LOAD, [order; 2], &|_| None)
                }
            }

            #[unsafe(export_name = concat!("__tsan_atomic", $bits, "_compare_exchange_val"))]
            unsafe extern "C" fn exchange(
                pointer: *mut $type, expected: $type, new: $type, success: MemoryOrder, failure: MemoryOrder,
            ) -> $type {
                // SAFETY: the program passes valid pointers, as the interface's header requires.
                unsafe {
                    let change = |old| (old == expected).then_some(new);
                    perform_operation(Site::current(), pointer, AtomicOperation::UPDATE, [success, failure], &change)
                }
            }
        };
    )*};
    (@updates $bits:literal $type:ty: $($name:literal $effects:ident $apply:expr),*) => {$(
        const _: () = {
            #[unsafe(export_name = concat!("__tsan_atomic", $bits, "_", $name))]
            unsafe extern "C" fn update(pointer: *mut $type, operand: $type, order: MemoryOrder) -> $type {
                // SAFETY: the program passes valid pointers, as the interface's header requires.
                unsafe {
                    let apply: fn($type, $type) -> $type = $apply;
                    let change = |old| Some(apply(old, operand));
                    perform_operation(Site::current(), pointer, AtomicOperation::$effects, [order; 2], &change)
                }
            }
        };
    )*};
    (@compare $bits:literal $type:ty: $($name:literal)*) => {$(
        const _: () = {
            #[unsafe(export_name = concat!("__tsan_atomic", $bits, "_compare_exchange_", $name))]
            unsafe extern "C" fn exchange(
                pointer: *mut $type, expected: *mut $type, new: $type, success: MemoryOrder, failure: MemoryOrder,
            ) -> core::ffi::c_int {
                // SAFETY: the program passes valid pointers, as the interface's header requires.
                unsafe {
                    let expected_value = *expected;
                    let change = |old| (old == expected_value).then_some(new);
                    let old = perform_operation(Site::current(), pointer, AtomicOperation::UPDATE, [success, failure], &change);
                    if old != expected_value {
                        *expected = old;
                    }
                    (old == expected_value).into()
                }
            }
        };
    )*};
}

interface!(8 u8 16 u16 32 u32 64 u64 128 u128);

#[unsafe(no_mangle)]
extern "C" fn __tsan_atomic_thread_fence(order: MemoryOrder) {
    __prustsan_fence(order);
    core::sync::atomic::fence(SeqCst);
}

/// The call itself keeps the compiler from moving accesses across it.
#[unsafe(no_mangle)]
extern "C" fn __tsan_atomic_signal_fence(_order: MemoryOrder) {}
