//! What the prebuilt C++ libraries order with atomics of their own.

mod guards;
mod references;
mod strings;
mod waits;

use core::ffi::CStr;
use core::num::NonZero;

use once_cell::race::OnceNonZeroUsize;
use prustsan_dynamic_linker::real;
use prustsan_platform::Site;

use crate::libraries::find_function_for_caller;

/// Both registers in which a function may return integers.
#[derive(Clone, Copy)]
#[repr(C)]
struct ReturnValue(usize, usize);

/// Where the function is that an interceptor hides. A C program may load the C++ library late, and
/// privately, so start-up cannot always find it.
struct RealFunction {
    name: &'static CStr,
    /// The definition that start-up found, or [`RealFunction::ABSENT`].
    global: OnceNonZeroUsize,
}

impl RealFunction {
    const ABSENT: NonZero<usize> = NonZero::<usize>::MIN;

    const fn new(name: &'static str) -> RealFunction {
        let Ok(name) = CStr::from_bytes_with_nul(name.as_bytes()) else { panic!("no C string") };
        RealFunction { name, global: OnceNonZeroUsize::new() }
    }

    #[inline(always)]
    fn address(&self, site: Site) -> usize {
        match self.global.get() {
            // SAFETY: `site` is of the running interceptor.
            None | Some(RealFunction::ABSENT) => self.find(unsafe { site.parent() }.pc),
            Some(address) => address.get(),
        }
    }

    /// A library from `dlopen` can be unloaded, and each may have its own copy, so none is cached.
    #[cold]
    fn find(&self, caller: usize) -> usize {
        let find_global = || {
            real::find_next_definition(self.name)
                .and_then(NonZero::new)
                .unwrap_or(RealFunction::ABSENT)
        };
        let global =
            Some(self.global.get_or_init(find_global)).filter(|&it| it != RealFunction::ABSENT);
        let found =
            global.map(NonZero::get).or_else(|| find_function_for_caller(caller, self.name));
        found
            .unwrap_or_else(|| prustsan_report::fatal!("no loaded library defines {:?}", self.name))
    }
}

/// Reads word `index` of the library's object at `address`.
///
/// # Safety
/// The object is live and has that word.
unsafe fn read_word(address: usize, index: usize) -> usize {
    unsafe { (address as *const usize).add(index).read() }
}

/// As `intercept!`, for functions of the C++ library that take and return words. `$real` is the
/// hidden function.
///
/// A static C++ library takes the interceptor's name for itself. `prustsan-cc` then has the linker
/// send the calls to a second form, by `--wrap`.
macro_rules! intercept_cxx {
    ($($name:ident)+ = |$site:tt, $real:ident $(, $argument:ident)*| $body:expr) => {
        intercept_cxx!(@each [$($name)+] ($site, $real $(, $argument)*) $body);
    };
    (@each [$($name:ident)+] $arguments:tt $body:expr) => {
        $(intercept_cxx!(@one $name $arguments $body);)+
    };
    (@one $name:ident ($site:tt, $real:ident $(, $argument:ident)*) $body:expr) => {
        #[allow(non_snake_case, unsafe_op_in_unsafe_fn, unused_imports)]
        mod $name {
            use prustsan_platform::{Site, program_hooks};

            use crate::intercept;

            use super::*;
            use crate::thread_safety::cxx::{RealFunction, ReturnValue};

            type Real = extern "C" fn($($argument: usize),*) -> ReturnValue;

            intercept! {
                fn $name(site; $($argument: usize),*) -> ReturnValue {
                    static REAL: RealFunction = RealFunction::new(concat!(stringify!($name), "\0"));
                    let $real = core::mem::transmute::<usize, Real>(REAL.address(site));
                    let $site = site;
                    $body
                }
            }

            program_hooks! {
                fn wrapped() -> Real = concat!("__real_", stringify!($name));
            }

            #[unsafe(export_name = concat!("__prustsan_weak___wrap_", stringify!($name)))]
            unsafe extern "C" fn wrapper($($argument: usize),*) -> ReturnValue {
                let _frame = prustsan_platform::FrameGuard;
                let $real = wrapped().expect("`--wrap` defines both names");
                let $site = Site::current();
                $body
            }
        }
    };
}

use intercept_cxx;
