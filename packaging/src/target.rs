//! Everything in packaging that depends on the architecture.

/// For rustc, and the name of clang's per-target library directory.
pub const TRIPLE: &str = "x86_64-unknown-linux-gnu";

/// The suffix of clang's runtime libraries.
pub const ARCHITECTURE: &str = "x86_64";

/// Naming the object format keeps binutils from reading the bitcode that rustc embeds.
pub const BFD_OPTION: &str = "--target=elf64-x86-64";

pub const RETURN_INSTRUCTION: &str = "ret";

/// The assembly for a tail call to `symbol`.
pub fn format_jump(symbol: &str) -> String {
    format!("jmp {symbol}")
}

/// The assembly for a tail call to the address that is stored at `slot`.
pub fn format_indirect_jump(slot: &str) -> String {
    format!("jmp *{slot}(%rip)")
}
