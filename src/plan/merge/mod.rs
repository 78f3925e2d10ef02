//! Drops repeated checks, merges adjacent ones and shares probes. All three work on accesses at
//! constant offsets from one base, within one period (see [`super::flow`]).
//!
//! - **Repeat.** An access whose bytes a dominating access covers needs no check: that one
//!   was valid, or has been reported, and no barrier has changed the result. Only real accesses
//!   count, never the gaps between merged ones.
//! - **Merge.** Accesses in one block share a test, at the first, if nothing between them can stop
//!   the block. The test covers their hull and is only a filter. When it fails each is checked
//!   exactly, which cannot report an access that would not have happened.
//! - **Shared probe.** A probe gives the addressable extent from one address. A dominated test
//!   that lies within its reach compares against the same answer.
//!
//! Left out on purpose: bytes that only several accesses cover together, and accesses that are
//! covered on every path but by no dominator.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::flow::{Graph, Period, Preorder};

/// How many earlier accesses off a base are remembered. It keeps planning linear.
const MAX_TRACKED_ACCESSES: usize = 48;

/// The bytes of one access.
#[derive(Clone, Debug)]
pub struct Span {
    /// Equal for accesses that may stand in for each other.
    pub base: usize,
    pub bytes: Range<i64>,
    pub is_write: bool,
}

/// What matters of a block's instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// The span of this index.
    Access(usize),
    /// The rest of the block may not run.
    MayStop,
    /// Earlier checks lose their validity, and the rest of the block may not run.
    Barrier,
}

/// What a mode's tests can do.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The most bytes that one test covers.
    pub max_size: i64,
    /// The check of a read also covers a later write.
    pub reads_subsume_writes: bool,
}

/// One test, made just before its first member.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Check {
    /// Indices of spans, in program order.
    pub members: Vec<usize>,
    pub hull: Range<i64>,
    /// The check that makes the probe: this one, or an earlier one that dominates it.
    pub probe_owner: usize,
    /// The offset that is probed, which is not above the hull.
    pub anchor: i64,
}

#[derive(Debug, Default)]
pub struct Merged {
    pub checks: Vec<Check>,
    /// Spans that need no check, each with the check that covers it.
    pub repeats: Vec<(usize, usize)>,
}

/// An access that dominates the one being planned.
struct DominatingAccess {
    block: usize,
    span: usize,
    check: usize,
    /// Identifies a sequence of instructions that always run together.
    run: usize,
}

pub fn merge_checks(
    graph: &Graph,
    events: &[Vec<Event>],
    spans: &[Span],
    limits: Limits,
) -> Merged {
    let has_barrier: Vec<bool> = events.iter().map(|it| it.contains(&Event::Barrier)).collect();
    let periods = graph.compute_periods(&has_barrier);
    let preorder = Preorder::new(graph);
    let mut known: FxHashMap<(Period, usize), Vec<DominatingAccess>> = FxHashMap::default();
    let mut merged = Merged::default();
    let mut run = 0;
    for &block in &preorder.blocks {
        let mut period = periods[block];
        let last_barrier = events[block].iter().rposition(|&event| event == Event::Barrier);
        run += 1;
        for (position, &event) in events[block].iter().enumerate() {
            let Event::Access(span) = event else {
                run += 1;
                if Some(position) == last_barrier {
                    period = Period::AfterLast(block);
                } else if event == Event::Barrier {
                    period = Period::Within(block, position);
                }
                continue;
            };
            let dominating = known.entry((period, spans[span].base)).or_default();
            while dominating.pop_if(|earlier| !preorder.dominates(earlier.block, block)).is_some() {
            }
            let recent = &dominating[dominating.len().saturating_sub(MAX_TRACKED_ACCESSES)..];
            if let Some(earlier) =
                recent.iter().find(|it| limits.subsumes(&spans[it.span], &spans[span]))
            {
                merged.repeats.push((span, earlier.check));
            } else {
                let check = merged.assign_check(span, &spans[span].bytes, recent, run, limits);
                dominating.push(DominatingAccess { block, span, check, run });
            }
        }
    }
    merged
}

impl Limits {
    fn subsumes(self, earlier: &Span, later: &Span) -> bool {
        (self.reads_subsume_writes || earlier.is_write || !later.is_write)
            && earlier.bytes.start <= later.bytes.start
            && later.bytes.end <= earlier.bytes.end
    }

    fn reaches(self, anchor: i64, bytes: &Range<i64>) -> bool {
        anchor <= bytes.start && bytes.end - anchor <= self.max_size
    }

    /// The base itself is the best anchor: it needs no addition, and most later tests can share it.
    fn choose_anchor(self, bytes: &Range<i64>) -> i64 {
        if self.reaches(0, bytes) { 0 } else { bytes.start }
    }
}

impl Merged {
    /// Finds or makes the check for a span.
    fn assign_check(
        &mut self,
        span: usize,
        bytes: &Range<i64>,
        recent: &[DominatingAccess],
        run: usize,
        limits: Limits,
    ) -> usize {
        for earlier in recent.iter().rev().take_while(|earlier| earlier.run == run) {
            let check = &mut self.checks[earlier.check];
            let hull = check.hull.start.min(bytes.start)..check.hull.end.max(bytes.end);
            // A probe may move until its run ends, since only later runs share it.
            let anchor = if check.probe_owner == earlier.check {
                limits.choose_anchor(&hull)
            } else {
                check.anchor
            };
            if limits.reaches(anchor, &hull) {
                check.members.push(span);
                (check.hull, check.anchor) = (hull, anchor);
                return earlier.check;
            }
        }
        let index = self.checks.len();
        let mut earlier = recent
            .iter()
            .rev()
            .filter(|earlier| earlier.run != run)
            .map(|earlier| &self.checks[earlier.check]);
        let (probe_owner, anchor) = earlier
            .find(|check| limits.reaches(check.anchor, bytes))
            .map_or((index, limits.choose_anchor(bytes)), |check| {
                (check.probe_owner, check.anchor)
            });
        self.checks.push(Check { members: vec![span], hull: bytes.clone(), probe_owner, anchor });
        index
    }
}

#[cfg(test)]
mod tests;
