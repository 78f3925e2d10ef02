//! The plugin's interface to LLVM. No other module knows LLVM's version, and this one knows no sanitizer.
//!
//! inkwell provides the enumerations, the builder and most queries. Its value and type enums panic on
//! metadata, labels, tokens and target types, which a pass meets in arbitrary IR. So [`Value`] and
//! [`Type`] are untyped handles that implement inkwell's traits, and llvm-sys serves the calls for which
//! inkwell would return such an enum. The C++ shim serves what the C API lacks.
//!
//! Handles cannot leave the thread of the pass, and stay allocated until it ends: `erase` only detaches.

mod analysis;
mod atomic;
mod builder;
mod diagnostics;
mod function;
mod global;
mod instruction;
mod module;
mod options;
mod types;
mod value;
pub mod version;

use std::cell::Cell;
use std::ffi::c_char;

pub use analysis::{Analyses, Loop, Scev, ScevOperator, clone_blocks};
pub use atomic::{Atomic, KnownBits};
pub use builder::{Builder, Likelihood};
pub use function::{Block, Convention, Function};
pub use global::{Global, Variable};
use inkwell::llvm_sys as sys;
pub use inkwell::module::Linkage;
pub use inkwell::values::InstructionOpcode as Opcode;
pub use inkwell::{AtomicOrdering, AtomicRMWBinOp, IntPredicate};
pub use instruction::{Call, Instruction};
pub use module::Module;
pub use options::{CommandLineOption, get_boolean_option};
pub use types::Type;
pub use value::Value;

thread_local! {
    /// How many instructions and uses this thread's passes have visited: a deterministic measure of work.
    pub static VISIT_COUNT: Cell<usize> = const { Cell::new(0) };
}

fn count_visit<T>(_: &T) {
    VISIT_COUNT.set(VISIT_COUNT.get() + 1);
}

/// Copies the string that `get` returns, with the length that it stores.
///
/// # Safety
/// `get` returns null, or a pointer to as many readable bytes as it stores.
unsafe fn copy_string(get: impl FnOnce(&mut usize) -> *const c_char) -> String {
    let mut length = 0;
    let start = get(&mut length);
    if start.is_null() {
        return String::new();
    }
    String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(start.cast(), length) }).into()
}

/// Iterates over one of LLVM's linked lists. The item last returned may be erased.
fn iterate_list<T>(
    first: *mut T,
    next: unsafe extern "C" fn(*mut T) -> *mut T,
) -> impl Iterator<Item = *mut T> {
    let non_null = |item: *mut T| (!item.is_null()).then_some(item);
    std::iter::successors(non_null(first), move |&item| non_null(unsafe { next(item) }))
        .inspect(count_visit)
}

/// Declares a handle for a subclass of `llvm::Value`, which derefs to its parent class. `view` converts
/// it to inkwell's handle for that subclass.
macro_rules! subclass {
    ($(#[$doc:meta])* $name:ident: $parent:ty $(, $view:ident: $inkwell:ident)?) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct $name($parent);

        impl $name {
            pub(super) fn wrap(value: impl super::value::IntoRaw) -> $name {
                $name(<$parent>::wrap(value))
            }

            $(pub(super) fn $view(self) -> inkwell::values::$inkwell<'static> {
                unsafe { inkwell::values::$inkwell::new(self.raw()) }
            })?
        }

        impl std::ops::Deref for $name {
            type Target = $parent;

            fn deref(&self) -> &$parent {
                &self.0
            }
        }
    };
}
use subclass;

/// Defines methods that forward `self` and their arguments to a function of the shim. A public one must
/// be valid for all arguments; a private one leaves its preconditions to its caller.
macro_rules! bind_shim {
    ($class:ty, $this:ty: $(
        $(#[$doc:meta])* $visibility:vis fn $name:ident($($argument:ident: $ty:ty),*) $(-> $result:ty)? = $symbol:ident;
    )*) => {
        #[allow(clippy::extra_unused_lifetimes, clippy::needless_arbitrary_self_type)]
        impl<'a> $class {$(
            $(#[$doc])*
            $visibility fn $name(self: $this $(, $argument: $ty)*) $(-> $result)? {
                unsafe extern "C" {
                    fn $symbol<'a>(this: $this $(, $argument: $ty)*) $(-> $result)?;
                }
                unsafe { $symbol(self $(, $argument)*) }
            }
        )*}
    };
}
use bind_shim;
