//! Entry points in LLVM's `preserve_most` convention, which preserves the caller's general
//! registers.

/// Exports `$symbol`, which passes up to two arguments and its caller's site on to an
/// `extern "C" fn(usize, usize, Site)`. Of the general registers it changes only `r11`.
#[macro_export]
macro_rules! preserve_most {
    ($symbol:expr => $function:path) => {
        const _: () = {
            const _: unsafe extern "C" fn(usize, usize, $crate::Site) = $function;

            #[unsafe(naked)]
            #[unsafe(export_name = $symbol)]
            unsafe extern "C" fn entry() {
                core::arch::naked_asm!(
                    $crate::frame_prologue!(),
                    ".irp name, rax, rcx, rdx, rsi, rdi, r8, r9, r10", "push \\name", ".endr",
                    "mov rdx, [rbp + 8]",
                    "mov rcx, [rbp]",
                    "call {function}",
                    ".irp name, r10, r9, r8, rdi, rsi, rdx, rcx, rax, rbp", "pop \\name", ".endr",
                    ".cfi_def_cfa rsp, 8",
                    "ret",
                    ".cfi_endproc",
                    function = sym $function,
                )
            }
        };
    };
}
