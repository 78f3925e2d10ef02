//! Loop versioning: the original loop runs with hoisted checks, and a copy with all of them.

use crate::llvm::{Block, Builder, Instruction, Module, Value, clone_blocks};

pub struct VersionedLoop {
    /// The jump that enters the original loop.
    pub entry: Instruction,
    /// The header of the copy.
    pub checked_header: Block,
    checked_preheader: Block,
}

impl VersionedLoop {
    /// `blocks` are a loop in LCSSA form with a preheader. The copy runs if any of `bailouts`,
    /// which the preheader computes, is true.
    pub fn new(module: Module, blocks: &[Block], bailouts: &[Value]) -> VersionedLoop {
        let header = blocks[0];
        let entry = header.predecessors().find(|it| !blocks.contains(it));
        let entry = entry.expect("the loop has a preheader").terminator();
        let checked_header = clone_blocks(blocks);
        let checked_preheader = header.function().append_block();
        let builder = Builder::before(module, entry);
        builder.position_at_end(checked_preheader);
        builder.build_jump(checked_header);
        checked_header.replace_predecessor(entry.block(), checked_preheader);
        let versions = VersionedLoop { entry, checked_header, checked_preheader };
        bailouts.iter().for_each(|&bailout| versions.run_copy_if(&builder, bailout, entry));
        versions
    }

    /// Branches to the copy, just before `next`, if `condition` is true.
    pub fn run_copy_if(&self, builder: &Builder, condition: Value, next: Instruction) {
        builder.position_before(next);
        if condition.as_unsigned() != Some(0) {
            builder.branch_if(condition, self.checked_preheader, next);
        }
    }
}
