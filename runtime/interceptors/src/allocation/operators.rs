//! C++'s `operator new` and `operator delete`.
//!
//! A program may replace some forms and rely on the others to call those, as the standard says
//! they do. Ours then forward likewise, and stop telling `new` from `malloc`.

use core::ffi::CStr;
use core::hint::black_box;

use once_cell::race::OnceBool;
use prustsan_allocator::{Family, Request};
use prustsan_dynamic_linker::real;
use prustsan_platform::Site;

use super::{Contents, Deallocation, Failure};
use crate::intercept;

static ANY_REPLACED: OnceBool = OnceBool::new();

unsafe extern "C" {
    static __start_prustsan_operators: u8;
    static __stop_prustsan_operators: u8;
}

/// What the linker bound an operator's name to, if that is not our definition.
fn find_replacement(operator: *const ()) -> Option<*const ()> {
    let runtime_operators = (&raw const __start_prustsan_operators).addr()
        ..(&raw const __stop_prustsan_operators).addr();
    Some(black_box(operator)).filter(|operator| !runtime_operators.contains(&operator.addr()))
}

/// The forms that others call, as (scalar, array), without and with an alignment.
fn get_basic_new(is_aligned: bool) -> [*const (); 2] {
    match is_aligned {
        false => [_Znwm as _, _Znam as _],
        true => [_ZnwmSt11align_val_t as _, _ZnamSt11align_val_t as _],
    }
}

fn get_basic_delete(is_aligned: bool) -> [*const (); 2] {
    match is_aligned {
        false => [_ZdlPv as _, _ZdaPv as _],
        true => [_ZdlPvSt11align_val_t as _, _ZdaPvSt11align_val_t as _],
    }
}

fn is_any_replaced() -> bool {
    ANY_REPLACED.get_or_init(|| {
        let basic = [
            get_basic_new(false),
            get_basic_new(true),
            get_basic_delete(false),
            get_basic_delete(true),
        ];
        basic.as_flattened().iter().any(|&operator| find_replacement(operator).is_some())
    })
}

/// The program's operator that a form of this family must call.
fn find_forwarding_target([scalar, array]: [*const (); 2], family: Family) -> Option<Operator> {
    let target = find_replacement(array)
        .filter(|_| family == Family::NewArray)
        .or(find_replacement(scalar))?;
    // SAFETY: a form that takes fewer arguments ignores the others' registers.
    Some(unsafe { core::mem::transmute::<*const (), Operator>(target) })
}

type Operator = extern "C" fn(usize, usize) -> usize;

#[inline(always)]
fn new(site: Site, name: &CStr, request: Request, may_throw: bool) -> usize {
    let pointer = match ANY_REPLACED.get() != Some(false)
        || request.alignment & request.alignment.wrapping_sub(1) != 0
    {
        false => super::allocate(site, request, Contents::Filled),
        true => new_slow(site, name, request, may_throw),
    };
    if pointer == 0 && may_throw { handle_new_failure(site, request) } else { pointer }
}

#[inline(never)]
fn new_slow(site: Site, name: &CStr, request: Request, may_throw: bool) -> usize {
    if request.alignment != 0 && !request.alignment.is_power_of_two() {
        return Failure::Alignment(request.alignment).report(site);
    }
    if !is_any_replaced() {
        return new_outlined(site, name, request, may_throw);
    }
    match find_forwarding_target(get_basic_new(request.alignment != 0), request.family) {
        // Only the C++ library's form can turn the replacement's exception into a null.
        Some(target) => (if may_throw { None } else { find_library_operator(name) })
            .unwrap_or(target)(request.size, request.alignment),
        None => {
            super::allocate(site, Request { family: Family::Malloc, ..request }, Contents::Filled)
        }
    }
}

fn find_library_operator(name: &CStr) -> Option<Operator> {
    // SAFETY: as in `find_forwarding_target`.
    real::find_next_definition(name)
        .map(|address| unsafe { core::mem::transmute::<usize, Operator>(address) })
}

/// The options let an allocation fail. The C++ library's own form tries `malloc`, calls the new
/// handler and throws.
#[cold]
fn handle_new_failure(site: Site, request: Request) -> usize {
    let name = if request.alignment == 0 { c"_Znwm" } else { c"_ZnwmSt11align_val_t" };
    let Some(operator) = find_library_operator(name) else {
        Failure::OutOfMemory(request.size).die(site)
    };
    super::free(site, operator(request.size, request.alignment), Deallocation::FREE);
    new_outlined(site, name, request, true)
}

#[inline(always)]
fn delete(site: Site, pointer: usize, release: Deallocation) {
    match ANY_REPLACED.get() != Some(false) {
        false => super::free(site, pointer, release),
        true => delete_slow(site, pointer, release),
    }
}

#[inline(never)]
fn delete_slow(site: Site, pointer: usize, release: Deallocation) {
    if !is_any_replaced() {
        return delete_outlined(site, pointer, release);
    }
    match find_forwarding_target(get_basic_delete(release.alignment != 0), release.family) {
        Some(target) => _ = target(pointer, release.alignment),
        None => super::free(site, pointer, Deallocation::FREE),
    }
}

/// Rarely used forms share one copy of the allocator's fast path.
#[inline(never)]
fn new_outlined(site: Site, name: &CStr, request: Request, may_throw: bool) -> usize {
    new(site, name, request, may_throw)
}

#[inline(never)]
fn delete_outlined(site: Site, pointer: usize, release: Deallocation) {
    delete(site, pointer, release);
}

macro_rules! define_new {
    ($($name:ident($($alignment:ident)?) = $call:ident, $family:ident, $may_throw:literal;)*) => {intercept! {$(
        #[cfg_attr(not(test), unsafe(link_section = "prustsan_operators"))]
        fn $name(site; size: usize $(, $alignment: usize)?) -> usize {
            const NAME: &CStr = match CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()) {
                Ok(name) => name,
                Err(_) => unreachable!(),
            };
            let alignment = [$($alignment,)? 0][0];
            $call(site, NAME, Request { size, alignment, family: Family::$family }, $may_throw)
        }
    )*}};
}

macro_rules! define_delete {
    ($($name:ident($($size:ident)?; $($alignment:ident)?) = $call:ident, $family:ident;)*) => {intercept! {$(
        #[cfg_attr(not(test), unsafe(link_section = "prustsan_operators"))]
        fn $name(site; pointer: usize $(, $size: usize)? $(, $alignment: usize)?) {
            let (size, alignment) = ([$(Some($size),)? None][0], [$($alignment,)? 0][0]);
            $call(site, pointer, Deallocation { family: Family::$family, size, alignment })
        }
    )*}};
}

define_new! {
    _Znwm() = new, New, true;
    _Znam() = new, NewArray, true;
    _ZnwmRKSt9nothrow_t() = new_outlined, New, false;
    _ZnamRKSt9nothrow_t() = new_outlined, NewArray, false;
    _ZnwmSt11align_val_t(alignment) = new_outlined, New, true;
    _ZnamSt11align_val_t(alignment) = new_outlined, NewArray, true;
    _ZnwmSt11align_val_tRKSt9nothrow_t(alignment) = new_outlined, New, false;
    _ZnamSt11align_val_tRKSt9nothrow_t(alignment) = new_outlined, NewArray, false;
}

define_delete! {
    _ZdlPv(;) = delete, New;
    _ZdaPv(;) = delete, NewArray;
    _ZdlPvm(size;) = delete, New;
    _ZdaPvm(size;) = delete_outlined, NewArray;
    _ZdlPvRKSt9nothrow_t(;) = delete_outlined, New;
    _ZdaPvRKSt9nothrow_t(;) = delete_outlined, NewArray;
    _ZdlPvSt11align_val_t(; alignment) = delete_outlined, New;
    _ZdaPvSt11align_val_t(; alignment) = delete_outlined, NewArray;
    _ZdlPvmSt11align_val_t(size; alignment) = delete_outlined, New;
    _ZdaPvmSt11align_val_t(size; alignment) = delete_outlined, NewArray;
    _ZdlPvSt11align_val_tRKSt9nothrow_t(; alignment) = delete_outlined, New;
    _ZdaPvSt11align_val_tRKSt9nothrow_t(; alignment) = delete_outlined, NewArray;
}
