//! The `printf` conversions and modifiers that the program has registered with glibc.

use core::ffi::c_int;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicUsize};

use libc::wchar_t;

use super::ArgumentClass;
use crate::intercept;
use crate::library::effect::reads_text;

/// The most arguments of one conversion that a walk can step over.
pub const MAX_ARGUMENTS: usize = 8;

/// glibc's `printf_info`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct PrintfInfo {
    pub precision: c_int,
    pub width: c_int,
    pub letter: wchar_t,
    pub flags: u16,
    pub modifiers: u16,
    pub padding_character: wchar_t,
}

/// The bits of [`PrintfInfo::flags`].
pub mod flag {
    pub const LONG_DOUBLE: u16 = 1 << 0;
    pub const SHORT: u16 = 1 << 1;
    pub const LONG: u16 = 1 << 2;
    pub const ALTERNATE: u16 = 1 << 3;
    pub const SPACE: u16 = 1 << 4;
    pub const LEFT: u16 = 1 << 5;
    pub const SIGN: u16 = 1 << 6;
    pub const GROUP: u16 = 1 << 7;
    pub const CHAR: u16 = 1 << 9;
    pub const LOCAL_DIGITS: u16 = 1 << 11;
}

/// `printf_arginfo_size_function`. The older `printf_arginfo_function` ignores the last argument.
type ArgumentInfo = unsafe extern "C" fn(&PrintfInfo, usize, *mut c_int, *mut c_int) -> c_int;

static HAS_ENTRIES: AtomicBool = AtomicBool::new(false);
/// For each conversion letter, the address of its [`ArgumentInfo`], or 0.
static CONVERSIONS: [AtomicUsize; 256] = [const { AtomicUsize::new(0) }; _];
/// For each character, whether a registered modifier starts with it.
static MODIFIERS: [AtomicBool; 256] = [const { AtomicBool::new(false) }; _];

#[inline(always)]
pub fn has_entries() -> bool {
    HAS_ENTRIES.load(Relaxed)
}

pub fn may_start_modifier(character: u8) -> bool {
    MODIFIERS[usize::from(character)].load(Relaxed)
}

pub enum Lookup {
    /// The letter has its standard meaning, if any.
    Standard,
    /// The classes of the conversion's arguments, followed by `None`.
    Registered([Option<ArgumentClass>; MAX_ARGUMENTS]),
    /// It takes too many arguments, or one of a type that only the program can fetch.
    Opaque,
}

/// Asks the program's callback which arguments the conversion `info` takes.
pub fn look_up(info: &PrintfInfo) -> Lookup {
    let address = CONVERSIONS[usize::from(info.letter as u8)].load(Acquire);
    // SAFETY: entries are 0 or were registered as such a function.
    let Some(callback) = (unsafe { core::mem::transmute::<usize, Option<ArgumentInfo>>(address) })
    else {
        return Lookup::Standard;
    };
    let (mut types, mut sizes) = ([0; MAX_ARGUMENTS], [0; MAX_ARGUMENTS]);
    // SAFETY: both arrays have `MAX_ARGUMENTS` elements.
    let count = unsafe { callback(info, MAX_ARGUMENTS, types.as_mut_ptr(), sizes.as_mut_ptr()) };
    let Ok(count) = usize::try_from(count) else { return Lookup::Standard };
    let Some(types) = types.get(..count) else { return Lookup::Opaque };
    let mut classes = [None; MAX_ARGUMENTS];
    for (class, &argument_type) in classes.iter_mut().zip(types) {
        *class = classify_type(argument_type);
        if class.is_none() {
            return Lookup::Opaque;
        }
    }
    Lookup::Registered(classes)
}

/// `argument_type` is one of `<printf.h>`'s `PA_` values with flags.
fn classify_type(argument_type: c_int) -> Option<ArgumentClass> {
    const PA_POINTER: c_int = 5;
    const PA_FLOAT: c_int = 6;
    const PA_DOUBLE: c_int = 7;
    const PA_FLAG_LONG_DOUBLE: c_int = 1 << 8;
    const PA_FLAG_PTR: c_int = 1 << 11;
    match argument_type & 0xff {
        _ if argument_type & PA_FLAG_PTR != 0 => Some(ArgumentClass::Word),
        ..=PA_POINTER => Some(ArgumentClass::Word),
        PA_DOUBLE if argument_type & PA_FLAG_LONG_DOUBLE != 0 => Some(ArgumentClass::LongDouble),
        PA_FLOAT | PA_DOUBLE => Some(ArgumentClass::Double),
        _ => None,
    }
}

/// Records a registration that returned `status`, and returns that.
fn record_conversion(status: c_int, letter: c_int, handler: usize, callback: usize) -> c_int {
    if status == 0 {
        // A null `handler` removes the registration.
        let callback = if handler == 0 { 0 } else { callback };
        CONVERSIONS[usize::from(letter as u8)].store(callback, Release);
        HAS_ENTRIES.store(true, Relaxed);
    }
    status
}

intercept! {
    fn register_printf_specifier(_; letter: c_int, handler: usize, callback: usize) -> c_int {
        record_conversion(real(letter, handler, callback), letter, handler, callback)
    }

    fn register_printf_function(_; letter: c_int, handler: usize, callback: usize) -> c_int {
        record_conversion(real(letter, handler, callback), letter, handler, callback)
    }

    fn register_printf_modifier(site; text: *const wchar_t) -> c_int {
        reads_text(site, text);
        let bit = real(text);
        if bit > 0 {
            MODIFIERS[usize::from(*text as u8)].store(true, Relaxed);
            HAS_ENTRIES.store(true, Relaxed);
        }
        bit
    }
}
