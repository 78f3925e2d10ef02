//! Finds the locals whose address is used only to measure the stack's depth.
//!
//! Interpreters and coroutine libraries compare such an address with the bounds of the stack, so
//! it must be on the real one. No pointer can be made from it, and so none outlives the call.

use rustc_hash::FxHashSet;

use super::exposure::as_lifetime_marker;
use super::variables::Variables;
use crate::llvm::{Instruction, Opcode};

/// Whether the local is accessed only by name, and its address at most compared.
pub fn is_only_compared(local: Instruction, variables: &Variables) -> bool {
    let mut seen = FxHashSet::default();
    let mut pending = vec![local.value()];
    while let Some(address) = pending.pop() {
        for user in address.user_instructions() {
            let mut follow = |copy: Instruction| {
                pending.extend(seen.insert(copy).then(|| copy.value()));
            };
            match user.opcode() {
                Opcode::ICmp => {}
                Opcode::Load if address == local.value() => {}
                Opcode::Store if user.operand(0) != address => {
                    if address != local.value() {
                        return false;
                    }
                }
                Opcode::Store => {
                    let is_plain = |it: &Instruction| {
                        it.opcode() == Opcode::Alloca && variables.is_promotable(*it)
                    };
                    let Some(variable) = user.operand(1).as_instruction().filter(is_plain) else {
                        return false;
                    };
                    let users = variable.user_instructions();
                    users.filter(|it| it.opcode() == Opcode::Load).for_each(follow);
                }
                // The distance from it to something else.
                Opcode::Sub if user.operand(0) != address => {}
                Opcode::Sub
                | Opcode::PtrToInt
                | Opcode::GetElementPtr
                | Opcode::Select
                | Opcode::Phi => follow(user),
                _ if as_lifetime_marker(user).is_some() => {}
                _ => return false,
            }
        }
    }
    true
}
