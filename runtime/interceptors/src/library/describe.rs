//! The table form of an interceptor.

/// Defines interceptors that call the hidden function with the same arguments and tell the mode
/// what it does.
///
/// ```ignore
/// describe! {
///     stat | lstat(path: Text, status: Out<stat>) -> Status;
///     bind(socket: File, name: Bytes, size: u32) -> Status { before: reads(name, size) };
///     read(file: Source, to: Bytes, size: usize) -> Count { after(count): writes(to, count) };
///     tzset() -> ();
/// }
/// ```
///
/// Each argument's type has effects of its own, which come between the two clauses. A clause lists
/// calls of functions that take the [`Site`](prustsan_platform::Site) as a further, first argument.
/// `after` runs only if the result's type says that the call succeeded, and `let` keeps a value for
/// it from before the call, or replaces an argument.
macro_rules! describe {
    ($(
        $($name:ident)|+ ($($arguments:tt)*) -> $result:ty
        $({ $($clauses:tt)* })?;
    )*) => {$(
        describe!(@each [$($name)+] [($($arguments)*) $result, { $($($clauses)*)? }]);
    )*};
    (@each [$($name:ident)+] $entry:tt) => {
        $(const _: () = { describe!(@one $name $entry); };)+
    };
    (@one $name:ident [($($argument:ident: $type:ty),* $(,)?) $result:ty, $($effects:tt)*]) => {
        crate::intercept! {
            #[allow(unused_variables, clippy::let_unit_value, clippy::unused_unit)]
            fn $name(site; $($argument: $type),*) -> $result {
                describe!(@call site, real($($argument),*), [$($argument)*] $($effects)*)
            }
        }
    };
    (@call $site:ident, $call:expr, [$($argument:ident)*] {
        $(let $kept:ident = $keep:expr;)*
        $(before: $($early:ident($($early_argument:expr),*)),+)? $(;)?
        $(after$(($value:ident))?: $($late:ident($($late_argument:expr),*)),+)?
    }) => {{
        $($($early($site, $($early_argument),*);)+)?
        $($crate::library::signature::Argument::before($argument, $site);)*
        $(let $kept = $keep;)*
        let result = $call;
        if $crate::library::signature::Outcome::succeeded(result) {
            $($crate::library::signature::Argument::after($argument, $site);)*
            $crate::library::signature::Outcome::after(result, $site);
            $($(let $value = result;)? $($late($site, $($late_argument),*);)+)?
        }
        result
    }};
}

/// As [`describe!`], for pairs of a variadic function and the one that takes a `va_list`. The name
/// after `..` stands for the variable arguments.
macro_rules! describe_variadic {
    ($(
        $($name:ident / $list_name:ident)|+ ($($arguments:tt)*) -> $result:ty
        { $($clauses:tt)* };
    )*) => {$(
        describe_variadic!(
            @each [$($name $list_name)+] [($($arguments)*) $result, { $($clauses)* }]
        );
    )*};
    (@each [$($name:ident $list_name:ident)+] $entry:tt) => {
        $(describe_variadic!(@one $name $list_name $entry);)+
    };
    (@one $name:ident $list_name:ident
        [($($argument:ident: $type:ty,)* ..$rest:ident) $result:ty, $($effects:tt)*]
    ) => {
        #[allow(clippy::let_unit_value, clippy::unused_unit)]
        const _: () = {
            use prustsan_platform::arch::variadic::VaList;

            #[inline(always)]
            unsafe fn call(site: Site, $($argument: $type,)* list: *mut VaList) -> $result {
                #[allow(clashing_extern_declarations)]
                unsafe extern "C" {
                    #[link_name = stringify!($list_name)]
                    fn real($($argument: $type,)* list: *mut VaList) -> $result;
                }
                let $rest = *list;
                describe!(@call site, real($($argument,)* list), [$($argument)*] $($effects)*)
            }

            crate::intercept! {
                fn $name(site; $($argument: $type),*; list) -> $result {
                    call(site, $($argument,)* VaList::from_core(&mut list))
                }

                fn $list_name(site; $($argument: $type,)* list: *mut VaList) -> $result {
                    call(site, $($argument,)* list)
                }
            }
        };
    };
}

pub(crate) use {describe, describe_variadic};
