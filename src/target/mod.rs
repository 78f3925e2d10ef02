//! All that an architecture decides. A new one implements [`Target`] and is listed in `TARGETS`.

mod operands;
mod x86_64;

pub use operands::{Addressing, FixedOperand, VectorOperands};

use prustsan_abi::Mode;

use crate::llvm::{Builder, Call, Convention, Module, Type, Value};

/// The first one is the default, for IR that names no triple.
const TARGETS: [&dyn Target; 1] = [&x86_64::X86_64];

pub struct Parameters {
    /// The first component of the target triple.
    pub architecture: &'static str,
    pub va_list_size: u64,
    /// The bits of a user-space address.
    pub address_mask: u64,
    /// The address of the shadow cell for address zero, in address and hwaddress mode.
    pub shadow_offset: u64,
    /// The same for a mode's race checks, and the bits of an address that select its cell there.
    pub get_thread_shadow_offset: fn(Mode) -> u64,
    pub thread_address_mask: u64,
    /// The position of the tag in a pointer.
    pub tag_shift: u64,
    /// Whether each tag is a separate mapping of the heap. If so, checked accesses use untagged pointers
    /// to save TLB entries, and only fake stack frames can be tagged.
    pub tags_are_aliases: bool,
    /// The position of the size in the source pointer that `entry::OVERLAP` takes.
    pub overlap_size_shift: u32,
    /// The calling convention of thread mode's entry points that preserve registers.
    pub preserving_convention: Convention,
    pub write_system_call: u64,
    pub exit_group_system_call: u64,
    /// The names of the stack pointer in inline assembly.
    pub stack_pointer_names: &'static [&'static str],
    /// The mnemonics of instructions that may run other code.
    pub control_transfer_mnemonics: &'static [&'static str],
}

/// The tag of a pointer.
#[derive(Clone, Copy)]
pub struct Tag {
    /// An `i64` with the tag at its position in a pointer.
    pub bits: Value,
    /// An `i16` with the tag at its position in a shadow cell.
    pub cell: Value,
}

pub trait Target {
    fn parameters(&self) -> &'static Parameters;

    /// The fixed-size memory operands of a target intrinsic. `name` has the components after `llvm`.
    fn get_fixed_operands(&self, name: &[&str]) -> &'static [FixedOperand];

    /// The per-lane memory operand of a target intrinsic whose last argument has index `last`.
    fn get_vector_operands(&self, name: &[&str], last: u32) -> Option<VectorOperands>;

    /// Extracts the tag of `pointer`, which may be invalid.
    fn build_tag(&self, builder: &Builder, pointer: Value) -> Tag;

    /// Calls the weak function `name`, which preserves every register.
    fn build_cold_call(
        &self,
        builder: &Builder,
        result: Type,
        name: &str,
        arguments: &[Value],
    ) -> Call;

    /// As [`Target::build_cold_call`], if the unsigned integer `value` exceeds `limit`. The branch is
    /// part of the assembly, since unoptimized code spills every value that crosses a block's end.
    fn build_cold_call_if_above(
        &self,
        builder: &Builder,
        value: Value,
        limit: i32,
        name: &str,
        arguments: &[Value],
    );

    /// Thread mode's test of the head cell for `pointer` under `mask`. If it fails, this calls the weak
    /// function `name`, in the preserving convention, with `pointer`. It does not end the block either.
    fn build_head_test(
        &self,
        builder: &Builder,
        shadow_offset: u64,
        pointer: Value,
        mask: Value,
        name: &str,
    );

    fn build_system_call(&self, builder: &Builder, number: u64, arguments: [Value; 3]);
}

/// The target of `module`, if it is Linux with glibc on a supported architecture.
pub fn find_target(module: Module) -> Option<&'static dyn Target> {
    let triple = module.triple();
    let is_glibc = triple.ends_with("-linux-gnu") || triple.ends_with("-linux");
    let matches = |name| is_glibc && triple.split('-').next() == Some(name);
    TARGETS.into_iter().find(|it| triple.is_empty() || matches(it.parameters().architecture))
}

/// The target of a module that [`find_target`] has accepted.
pub fn get_target(module: Module) -> &'static dyn Target {
    find_target(module).expect("the pass has checked the triple")
}

/// Whether `call` is inline assembly that names the stack pointer.
pub fn names_stack_pointer(module: Module, call: Call) -> bool {
    has_assembly_token(call, || get_target(module).parameters().stack_pointer_names)
}

/// Whether `call` is inline assembly that may run other code.
pub fn has_control_transfer(module: Module, call: Call) -> bool {
    has_assembly_token(call, || get_target(module).parameters().control_transfer_mnemonics)
}

fn has_assembly_token(call: Call, get_tokens: impl FnOnce() -> &'static [&'static str]) -> bool {
    let Some((code, _)) = call.inline_assembly() else { return false };
    let tokens = get_tokens();
    let mut words = code.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
    words.any(|word| tokens.iter().any(|token| word.eq_ignore_ascii_case(token)))
}
