//! The libc functions that compiled Rust calls before start-up has resolved libc's. They are
//! assembly because the optimizer turns such loops back into calls of the functions that they
//! replace.

macro_rules! early {
    ($($name:ident: $($instruction:literal),+;)*) => {$(
        #[unsafe(naked)]
        #[unsafe(export_name = concat!("__prustsan_early_", stringify!($name)))]
        unsafe extern "C" fn $name() {
            core::arch::naked_asm!($($instruction),+, "ret")
        }
    )*};
}

early! {
    memcpy: "jmp __prustsan_early_memmove";
    memmove:
        "mov rax, rdi", "mov rcx, rdx",
        // Forwards, unless the target starts inside the source.
        "mov r8, rdi", "sub r8, rsi", "cmp r8, rdx", "jae 2f",
        "lea rdi, [rdi + rdx - 1]", "lea rsi, [rsi + rdx - 1]", "std",
        "2: rep movsb", "cld";
    memset: "mov r8, rdi", "mov eax, esi", "mov rcx, rdx", "rep stosb", "mov rax, r8";
    bcmp: "jmp __prustsan_early_memcmp";
    memcmp:
        "mov rcx, rdx", "xor eax, eax", "repe cmpsb", "je 2f",
        "movzx eax, byte ptr [rdi - 1]", "movzx ecx, byte ptr [rsi - 1]", "sub eax, ecx",
        "2:";
    strlen: "xor eax, eax", "mov rcx, -1", "repne scasb", "not rcx", "lea rax, [rcx - 1]";
}
