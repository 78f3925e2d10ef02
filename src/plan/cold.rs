//! Finds the blocks that only handle failures. A check there calls the runtime without an inline test,
//! which is shorter and costs little beside a throw or an abort.

use rustc_hash::FxHashSet;

use super::find_reachable_blocks;
use crate::llvm::{Analyses, Block, Opcode};

/// The blocks that follow a landing pad before any loop, and those that lead to no return and no loop.
pub fn find_cold_blocks(analyses: &Analyses) -> FxHashSet<Block> {
    let blocks = find_reachable_blocks(analyses.function);
    let mut cold = FxHashSet::default();
    for &block in blocks.iter().rev() {
        if block.terminator().opcode() != Opcode::Return
            && block.successors().all(|it| cold.contains(&it))
        {
            cold.insert(block);
        }
    }
    // In continuation-passing style no function returns.
    if cold.contains(&blocks[0]) {
        cold.clear();
    }
    for &block in &blocks[1..] {
        let is_handler = block.instructions().any(|it| it.opcode() == Opcode::LandingPad);
        if is_handler || block.predecessors().all(|it| cold.contains(&it)) {
            cold.insert(block);
        }
    }
    cold
}
