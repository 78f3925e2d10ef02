//! A function's control flow as plain numbers, and the *periods* that barriers cut it into.
//!
//! A barrier is an instruction after which an earlier check proves nothing. Periods are the SSA
//! names of one variable that every barrier writes. If a check dominates an access and both are in
//! one period, no barrier runs between them: the period's start dominates the check, so a path
//! from a later start to the access that avoided the check would contradict the check's dominance.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::llvm::{Analyses, Block, Function};

/// Reachable blocks, numbered in reverse postorder.
#[derive(Debug, Default)]
pub struct Graph {
    pub predecessors: Vec<Vec<usize>>,
    /// Each block's immediate dominator, which has a lower number. The entry's is itself.
    pub dominators: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Period {
    /// Starts with this block, where different periods meet.
    Join(usize),
    /// Starts at the last barrier of this block.
    AfterLast(usize),
    /// Starts at another barrier of a block, which is this event.
    Within(usize, usize),
}

/// A function's reachable blocks in reverse postorder.
pub fn find_reachable_blocks(function: Function) -> Vec<Block> {
    let entry = function.entry_block();
    let mut seen = FxHashSet::from_iter([entry]);
    let mut path = vec![(entry, entry.successors())];
    let mut order = Vec::new();
    while let Some((block, successors)) = path.last_mut() {
        if let Some(next) = successors.find(|&next| seen.insert(next)) {
            path.push((next, next.successors()));
        } else {
            order.push(*block);
            path.pop();
        }
    }
    order.reverse();
    order
}

/// The targets of retreating edges. Every cycle has one. `blocks` are in reverse postorder.
pub fn find_cycle_headers(blocks: &[Block]) -> FxHashSet<Block> {
    let (mut visited, mut headers) = (FxHashSet::default(), FxHashSet::default());
    for &block in blocks {
        visited.insert(block);
        headers.extend(block.successors().filter(|successor| visited.contains(successor)));
    }
    headers
}

impl Graph {
    /// `blocks` come from [`find_reachable_blocks`].
    pub fn new(analyses: &Analyses, blocks: &[Block]) -> Graph {
        let numbers: FxHashMap<Block, usize> = blocks.iter().copied().zip(0..).collect();
        let mut predecessors = vec![Vec::new(); blocks.len()];
        for (number, block) in blocks.iter().enumerate() {
            for successor in block.successors() {
                predecessors[numbers[&successor]].push(number);
            }
        }
        let dominator = |&block| analyses.immediate_dominator(block).map_or(0, |it| numbers[&it]);
        Graph { predecessors, dominators: blocks.iter().map(dominator).collect() }
    }

    /// The period in which each block starts.
    pub fn compute_periods(&self, has_barrier: &[bool]) -> Vec<Period> {
        let mut periods: Vec<Period> = (0..has_barrier.len()).map(Period::Join).collect();
        let mut is_join = vec![false; periods.len()];
        let at_end = |periods: &[Period], block: usize| {
            if has_barrier[block] { Period::AfterLast(block) } else { periods[block] }
        };
        // Assume that back edges agree, then correct where they don't. Joins only ever increase.
        loop {
            for (block, predecessors) in self.predecessors.iter().enumerate() {
                let mut earlier = predecessors.iter().filter(|&&from| from < block);
                let first = earlier.next().map(|&from| at_end(&periods, from));
                is_join[block] |= earlier.any(|&from| Some(at_end(&periods, from)) != first);
                periods[block] = first.filter(|_| !is_join[block]).unwrap_or(Period::Join(block));
            }
            let mut is_settled = true;
            for (block, predecessors) in self.predecessors.iter().enumerate() {
                let differs = |&from: &usize| at_end(&periods, from) != periods[block];
                if !is_join[block] && predecessors.iter().any(differs) {
                    is_join[block] = true;
                    is_settled = false;
                }
            }
            if is_settled {
                return periods;
            }
        }
    }
}

/// The dominator tree in preorder, where each subtree is a run of positions.
pub struct Preorder {
    /// The block at each position.
    pub blocks: Vec<usize>,
    subtrees: Vec<std::ops::Range<usize>>,
}

impl Preorder {
    pub fn new(graph: &Graph) -> Preorder {
        let count = graph.dominators.len();
        let mut sizes = vec![1; count];
        for block in (1..count).rev() {
            sizes[graph.dominators[block]] += sizes[block];
        }
        let mut subtrees = vec![0..count; count];
        let mut next_free = vec![1; count];
        let mut blocks = vec![0; count];
        for block in 1..count {
            let start = next_free[graph.dominators[block]];
            next_free[graph.dominators[block]] += sizes[block];
            next_free[block] = start + 1;
            subtrees[block] = start..start + sizes[block];
            blocks[start] = block;
        }
        Preorder { blocks, subtrees }
    }

    pub fn dominates(&self, first: usize, second: usize) -> bool {
        self.subtrees[first].contains(&self.subtrees[second].start)
    }
}
