//! Entry points that take their arguments from the stack, as `prustsan_abi::entry` describes.

/// Exports `$symbol`, which calls `extern "C" fn(usize, usize, Site) -> usize` with the two words
/// that its caller pushed. With `returning`, that function's result is the symbol's.
///
/// The frame record replaces those words, so that unwinders see an ordinary call. Only the low
/// halves of the vector registers are saved: call libc only inside `preserve_vector_registers`.
#[macro_export]
macro_rules! pushed {
    ($symbol:literal => $function:path) => {
        $crate::pushed!(@ $symbol, $function, "mov rax, [rbp - 32]");
    };
    ($symbol:literal => returning $function:path) => {
        $crate::pushed!(@ $symbol, $function, "");
    };
    (@ $symbol:literal, $function:path, $restore_result:literal) => {
        const _: () = {
            const _: unsafe extern "C" fn(usize, usize, $crate::Site) -> usize = $function;

            #[unsafe(naked)]
            #[cfg_attr(not(test), unsafe(export_name = $symbol))]
            #[allow(dead_code)]
            unsafe extern "C" fn entry() {
                core::arch::naked_asm!(
                    ".cfi_startproc",
                    ".cfi_def_cfa_offset 24",
                    ".cfi_offset rip, -24",
                    ".irp name, rdi, rsi, rax, rcx, rdx, r8, r9, r10, r11",
                    "push \\name", ".cfi_adjust_cfa_offset 8",
                    ".endr",
                    "mov rdx, [rsp + 72]",
                    "mov rsi, [rsp + 80]",
                    "mov rdi, [rsp + 88]",
                    "mov rcx, rbp",
                    "mov [rsp + 88], rdx",
                    "mov [rsp + 80], rbp",
                    ".cfi_offset rip, -8",
                    ".cfi_offset rbp, -16",
                    "lea rbp, [rsp + 80]",
                    ".cfi_def_cfa rbp, 16",
                    "sub rsp, 256",
                    "and rsp, -16",
                    ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15", "movaps [rsp + 16 * \\n], xmm\\n", ".endr",
                    "call {function}",
                    ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15", "movaps xmm\\n, [rsp + 16 * \\n]", ".endr",
                    $restore_result,
                    "lea rsp, [rbp - 80]",
                    ".irp name, r11, r10, r9, r8, rdx, rcx, rsi, rsi, rdi", "pop \\name", ".endr",
                    "leave",
                    ".cfi_def_cfa rsp, 8",
                    ".cfi_restore rbp",
                    "ret",
                    ".cfi_endproc",
                    function = sym $function,
                )
            }
        };
    };
}
