//! Weak references to functions that a program may define.

/// Declares `fn NAME() -> Option<TYPE>`: the function `SYMBOL`, if the program defines it.
#[macro_export]
macro_rules! program_hooks {
    ($($visibility:vis fn $name:ident() -> $type:ty = $symbol:expr;)*) => {$(
        core::arch::global_asm!(
            concat!(".weak ", $symbol),
            ".pushsection .data.rel.ro.prustsan_hooks,\"aw\"",
            ".balign 8",
            concat!(".globl prustsan_hook", $symbol),
            concat!(".hidden prustsan_hook", $symbol),
            concat!("prustsan_hook", $symbol, ": .quad ", $symbol),
            ".popsection",
        );
        #[inline(always)]
        $visibility fn $name() -> Option<$type> {
            unsafe extern "C" {
                #[link_name = concat!("prustsan_hook", $symbol)]
                safe static ADDRESS: Option<$type>;
            }
            ADDRESS
        }
    )*};
}
