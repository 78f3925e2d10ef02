//! Symbol names, spelled as stock's symbolizer spells them so that suppression patterns match.
//! C++ names come from the same code, LLVM's demangler, which `build.rs` links in.
#![cfg_attr(not(test), no_std)]

extern crate alloc;

mod support;

use alloc::format;
use alloc::string::String;
use core::ffi::{CStr, c_char};

/// Demangles a C++ or Rust `symbol`. Returns `None` for any other name.
pub fn demangle(symbol: &str) -> Option<String> {
    if !symbol.starts_with("_Z") && !symbol.starts_with("_R") {
        return None;
    }
    if let Ok(name) = rustc_demangle::try_demangle(symbol) {
        return Some(format!("{name:#}"));
    }
    demangle_itanium(symbol, true)
        .or_else(|| Some(format!("{} [{symbol}]", demangle_qualified_name(symbol)?)))
}

/// Without `with_parameters`, whatever follows the name in `symbol` is ignored.
fn demangle_itanium(symbol: &str, with_parameters: bool) -> Option<String> {
    unsafe extern "C" {
        /// `length` and `start` are the fields of libstdc++'s `std::string_view`.
        fn prustsan_itanium_demangle(length: usize, start: *const u8, params: bool) -> *mut c_char;
    }
    // SAFETY: the result is null or a terminated string from `support::reallocate`.
    unsafe {
        let text = prustsan_itanium_demangle(symbol.len(), symbol.as_ptr(), with_parameters);
        let name = (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned());
        support::deallocate(text.cast());
        name
    }
}

/// For a `symbol` that LLVM rejects, the longest leading part of its name that it accepts. For a
/// local entity, such as a lambda, that may be the name of the enclosing function.
fn demangle_qualified_name(symbol: &str) -> Option<String> {
    let encoding = symbol.strip_prefix("_Z")?;
    [encoding, encoding.trim_start_matches('Z')].into_iter().find_map(|encoding| {
        // `I` opens template arguments, and `E` closes a nested name.
        let argument_lists = encoding.rmatch_indices('I').map(|(index, _)| index);
        core::iter::once(encoding.len())
            .chain(argument_lists)
            .flat_map(|end| {
                ["", "E"].map(|terminator| format!("_Z{}{terminator}", &encoding[..end]))
            })
            .find_map(|prefix| demangle_itanium(&prefix, false))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn demangles_as_llvm_cxxfilt_does() {
        for (symbol, expected) in [
            ("_ZN5shape4areaEPKci", "shape::area(char const*, int)"),
            ("_Z1f1aI1bI1cIiEEE", "f(a<b<c<int>>>)"),
            ("_ZN3app6createITkSt8integraliEEvT_", "void app::create<int>(int)"),
            ("_ZN3app4packIJidEEEvDpOT_", "void app::pack<int, double>(int&&, double&&)"),
            ("_ZZ3runvENKUliE0_clEi", "run()::'lambda0'(int)::operator()(int) const"),
        ] {
            assert_eq!(demangle(symbol).as_deref(), Some(expected));
        }
    }

    #[test]
    fn demangles_rust_names() {
        assert_eq!(demangle("_ZN4core3ptr4read17h0123456789abcdefE").unwrap(), "core::ptr::read");
        assert_eq!(demangle("_RNvNtCs1234_7mycrate3foo3bar").unwrap(), "mycrate::foo::bar");
    }

    #[test]
    fn keeps_qualified_name_when_signature_is_invalid() {
        for (symbol, expected) in [
            ("_ZN3app6createIiEEvS9_", "app::create<int>"),
            ("_ZN3app6createIS9_EEvT_", "app::create"),
            ("_ZZN3app6createIS9_EEvT_ENKUlvE_clEv", "app::create"),
            ("_ZZ4mainENK3$_3clIiEEDaS9_", "main::$_3::operator()<int>"),
            ("_Z6createIS9_EvT_", "create"),
        ] {
            assert_eq!(demangle(symbol), Some(format!("{expected} [{symbol}]")));
        }
    }

    #[test]
    fn rejects_other_names() {
        for symbol in ["i", "main", "_Zbroken", "_Run"] {
            assert_eq!(demangle(symbol), None);
        }
    }
}
