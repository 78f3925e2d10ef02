//! The part of a frame's unwinding rules that is enough to find its caller.

use gimli::{CfaRule, RegisterRule, UnwindContext};
use prustsan_platform::arch::registers::{
    FRAME_POINTER, FRAME_RECORD_DEPTH, PC, RETURN_ADDRESS_DEPTH, STACK_POINTER,
};
use prustsan_platform::modules::LoadedModule;

use super::{Storage, UnwindEntry, WORD};

/// The layout of a function's frame during one of its calls. Distances are in words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameLayout {
    /// Whether `height` counts from the frame pointer, and not from the stack pointer.
    pub has_frame_pointer: bool,
    /// How far up the frame ends, with the return address as its last word.
    pub height: usize,
    /// How far below that end the caller's frame pointer is, or zero if it is still in its register.
    pub saved_at: usize,
}

impl FrameLayout {
    /// That of a function which begins by making a frame record.
    pub const RECORD: FrameLayout = FrameLayout {
        has_frame_pointer: true,
        height: FRAME_RECORD_DEPTH,
        saved_at: FRAME_RECORD_DEPTH,
    };

    /// The layout of the function that `return_address` returns to, if its .eh_frame rules fit this
    /// form.
    pub fn find(return_address: usize) -> Option<FrameLayout> {
        let pc = return_address.checked_sub(1)?;
        let UnwindEntry { section, bases, entry } =
            UnwindEntry::find(&LoadedModule::find(pc)?, pc)?;
        let mut context = UnwindContext::<usize, Storage>::new_in();
        let row = entry.unwind_info_for_address(&section, &bases, &mut context, pc as u64).ok()?;
        let words = |bytes: i64| Some(usize::try_from(bytes).ok()? / WORD);
        let saved_at = |target| match row.registers().find(|(register, _)| *register == target) {
            None | Some((_, RegisterRule::SameValue)) => Some(0),
            Some((_, RegisterRule::Offset(offset))) => words(-offset),
            Some(_) => None,
        };
        let &CfaRule::RegisterAndOffset { register, offset } = row.cfa() else { return None };
        ([FRAME_POINTER, STACK_POINTER].contains(&register)
            && saved_at(PC)? == RETURN_ADDRESS_DEPTH)
            .then_some(FrameLayout {
                has_frame_pointer: register == FRAME_POINTER,
                height: words(offset)?,
                saved_at: saved_at(FRAME_POINTER)?,
            })
    }
}
