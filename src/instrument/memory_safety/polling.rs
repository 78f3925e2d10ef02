//! Strip-mines a hoisted loop, so that a free by another thread is noticed while it runs.
//!
//! Between strips the first byte of each range is tested again. That suffices, since a valid range
//! lies in one block and a free poisons all of it. On failure the next iteration runs in the checked
//! copy, which reports only an access that really happens.

use super::Emitter;
use crate::instrument::versioning::VersionedLoop;
use crate::llvm::IntPredicate::{EQ, SLT};
use crate::llvm::{Block, Builder, Instruction, Likelihood, Opcode, Value};

/// The iterations between two polls. A power of two.
pub const STRIP_LENGTH: u64 = 1 << 15;
/// Only a nest's outermost loop is polled, so its inner loops may run no more iterations than this.
pub const MAX_INNER_ITERATIONS: u64 = 1 << 24;

/// How a loop finds the end of a strip. The values are `i64`.
#[derive(Clone, Copy)]
pub enum Countdown {
    /// The latch exits after this many back edges. The last strip is made to end there, so that the
    /// countdown replaces the exit test and an iteration costs no more than before.
    ReplacesExitTest { count: Value },
    /// Each back edge subtracts the iterations of the inner loops.
    OnBackEdge { weight: Value },
}

pub struct Polling {
    pub header: Block,
    pub latch: Block,
    pub countdown: Countdown,
    /// The start of each range that has a shadow test.
    pub pointers: Vec<Value>,
}

impl Emitter {
    pub(super) fn emit_polling(self, versions: &VersionedLoop, polling: Polling) {
        let Polling { header, latch, countdown, pointers } = polling;
        let (module, word) = (self.module, self.module.int_type(64));
        let builder = self.builder_before(versions.entry);
        let first_length = match countdown {
            Countdown::ReplacesExitTest { count } => {
                builder.build_add(builder.build_and(count, STRIP_LENGTH - 1), 1)
            }
            Countdown::OnBackEdge { .. } => module.const_i64(STRIP_LENGTH),
        };
        let preheader = versions.entry.block();
        let strip_header = versions.entry.split_block();
        let poll = header.function().append_block();

        for (phi, checked_phi) in header.phis().zip(versions.checked_header.phis()) {
            let entry_index = phi.incoming_index(strip_header);
            let next = phi.operand(phi.incoming_index(latch));
            let incoming = [(phi.operand(entry_index), preheader), (next, poll)];
            phi.set_operand(entry_index, strip_header.prepend_phi(module, &incoming));
            checked_phi.add_incoming(next, poll);
        }
        let lengths = [(first_length, preheader), (module.const_i64(STRIP_LENGTH), poll)];
        let length = strip_header.prepend_phi(module, &lengths);

        builder.position_at_end(poll);
        let all_clear = pointers.iter().fold(module.const_i64(1), |all_clear, &pointer| {
            builder
                .build_and(all_clear, self.build_is_clear(&builder, pointer, module.const_i64(1)))
        });
        let is_poisoned = builder.build_icmp(EQ, all_clear, 0);
        builder.build_branch(is_poisoned, Likelihood::Rare, versions.checked_header, strip_header);

        // The builder simplifies, which is not safe on a phi that lacks an operand.
        let placeholder = self
            .builder_before(header.first_insertion_point())
            .build_load(word, module.ptr_type().poison());
        let (remaining, back_edge_source) = match countdown {
            Countdown::ReplacesExitTest { .. } => {
                let (builder, exit_test) = self.defer_exit_test(header, latch, poll);
                let remaining = builder.build_sub(placeholder.value(), 1);
                let is_done = builder.build_icmp(EQ, remaining, 0);
                builder.build_branch(is_done, Likelihood::Unknown, exit_test, header);
                (remaining, latch)
            }
            Countdown::OnBackEdge { weight } => {
                let builder = self.builder_before(latch.terminator());
                let back_edge = header.function().append_block();
                latch.replace_successor(header, back_edge);
                header.replace_predecessor(latch, back_edge);
                builder.position_at_end(back_edge);
                let remaining = builder.build_sub(placeholder.value(), weight);
                let is_done = builder.build_icmp(SLT, remaining, 0);
                builder.build_branch(is_done, Likelihood::Rare, poll, header);
                (remaining, back_edge)
            }
        };
        let incoming = [(length, strip_header), (remaining, back_edge_source)];
        placeholder.replace_all_uses_with(header.prepend_phi(module, &incoming));
        placeholder.erase();
    }

    /// Moves the exit test of `latch` to a new block, which continues at `poll` instead of `header`.
    /// Returns a builder at the end of `latch`, which then lacks a terminator, and the new block.
    fn defer_exit_test(self, header: Block, latch: Block, poll: Block) -> (Builder, Block) {
        let branch = latch.terminator();
        let continues_if_true = latch.successors().next() == Some(header);
        let exit = latch.successors().find(|&next| next != header).expect("the latch exits");
        let (condition, builder) = (branch.operand(0), self.builder_before(branch));
        let exit_test = branch.split_block();
        header.replace_predecessor(exit_test, latch);
        let is_movable = |it: &Instruction| it.opcode() == Opcode::ICmp && it.users().count() == 1;
        if let Some(compare) = condition.as_instruction().filter(is_movable) {
            compare.move_before(branch);
        }
        builder.reopen_block(exit_test);
        let continues = builder.build_xor(condition, u64::from(!continues_if_true));
        builder.build_branch(continues, Likelihood::Rare, poll, exit);
        builder.reopen_block(latch);
        (builder, exit_test)
    }
}
