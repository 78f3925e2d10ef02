//! How often a loop repeats, without assuming that it ends or that its counter does not wrap.
//!
//! `i != n` with a step of two never ends for an odd `n`, nor does an unsigned `i >= n` when `n` is
//! zero. Those are the bugs to report, so such a count comes with a guard to test on entry.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use crate::llvm::ScevOperator::{Add, SMax, SMin, Sub, UDiv, UMax, UMin, URem};
use crate::llvm::{Analyses, Block, IntPredicate, Loop, Scev};

#[derive(Clone, Copy)]
pub struct TripCount<'a> {
    pub exiting: Block,
    /// How often the back edge is taken before the loop leaves from `exiting`.
    pub count: Scev<'a>,
    /// `count` is exact if this is zero, and meaningless otherwise.
    pub guard: Option<Scev<'a>>,
}

impl<'a> TripCount<'a> {
    /// The count for the exit from `exiting`, if the loop leaves by no other.
    pub fn find(analyses: &'a Analyses, of: Loop<'a>, exiting: Block) -> Option<TripCount<'a>> {
        if let Some(count) = analyses.exit_count(of, exiting) {
            return Some(TripCount { exiting, count, guard: None });
        }
        let (count, guard) = ExitTest::find(analyses, of, exiting)?.solve_count()?;
        match analyses.constant_value(guard) {
            Some(0) => Some(TripCount { exiting, count, guard: None }),
            Some(_) => None,
            None => Some(TripCount { exiting, count, guard: Some(guard) }),
        }
    }

    pub fn is_invariant(&self, analyses: &Analyses, entering: Loop) -> bool {
        self.guard.into_iter().chain([self.count]).all(|it| analyses.is_invariant(it, entering))
    }

    /// An upper bound on `count` that is known at compile time.
    pub fn constant_maximum(&self, analyses: &Analyses) -> Option<u64> {
        let counts = analyses.signed_range(self.count);
        // A count that wraps to -1 belongs to a loop that is not entered.
        u64::try_from(*counts.end()).ok().filter(|_| *counts.start() >= -1)
    }
}

/// The comparison that decides, in every iteration, whether a loop continues.
struct ExitTest<'a> {
    analyses: &'a Analyses,
    of: Loop<'a>,
    operands: [Scev<'a>; 2],
    predicate: IntPredicate,
    continues_if_true: bool,
}

impl<'a> ExitTest<'a> {
    fn find(analyses: &'a Analyses, of: Loop<'a>, exiting: Block) -> Option<ExitTest<'a>> {
        analyses.block_dominates(exiting, of.latch()?).then_some(())?;
        let test = exiting.terminator().operand(0).as_instruction()?;
        let predicate = test.icmp_predicate()?;
        let [left, right] = [0, 1].map(|operand| analyses.get_integer_scev(test.operand(operand)));
        let continues_if_true = of.blocks().contains(&exiting.successors().next()?);
        Some(ExitTest { analyses, of, operands: [left?, right?], predicate, continues_if_true })
    }

    fn continues_when(&self, ordering: Ordering) -> bool {
        use IntPredicate::*;
        let is_true = match self.predicate {
            EQ => ordering.is_eq(),
            NE => ordering.is_ne(),
            ULT | SLT => ordering.is_lt(),
            ULE | SLE => ordering.is_le(),
            UGT | SGT => ordering.is_gt(),
            UGE | SGE => ordering.is_ge(),
        };
        is_true == self.continues_if_true
    }

    fn make_constant(&self, number: u64) -> Scev<'a> {
        self.analyses.get_constant_scev(self.analyses.bit_width(self.operands[0]), number)
    }

    fn negate_scev(&self, scev: Scev<'a>) -> Scev<'a> {
        self.analyses.combine(Sub, self.make_constant(0), scev)
    }

    /// Returns the count and its guard.
    fn solve_count(&self) -> Option<(Scev<'a>, Scev<'a>)> {
        let [left, right] = self.operands;
        match [Less, Greater].map(|ordering| self.continues_when(ordering)) {
            [true, true] => self.solve_inequality(),
            [false, false] => None,
            [is_less, _] => (self.solve_ordered(left, right, is_less))
                .or_else(|| self.solve_ordered(right, left, !is_less)),
        }
    }

    /// For `left != right`. The guard is the remainder by which the counter would skip its limit.
    fn solve_inequality(&self) -> Option<(Scev<'a>, Scev<'a>)> {
        let (analyses, [left, right]) = (self.analyses, self.operands);
        let gap = analyses.subtract(left, right)?.as_recurrence().filter(|it| it.of == self.of)?;
        let step = analyses.constant_value(gap.step).filter(|&step| step != 0)?;
        let distance = if step > 0 { self.negate_scev(gap.start) } else { gap.start };
        let stride = self.make_constant(step.unsigned_abs());
        Some((analyses.combine(UDiv, distance, stride), analyses.combine(URem, distance, stride)))
    }

    /// For `counter < limit` if `is_upward`, else `counter > limit`, and their inclusive forms. The
    /// guard is nonzero if the counter moves away from `limit`, or may wrap before it passes it.
    fn solve_ordered(
        &self,
        counter: Scev<'a>,
        limit: Scev<'a>,
        is_upward: bool,
    ) -> Option<(Scev<'a>, Scev<'a>)> {
        let analyses = self.analyses;
        let combine = |operator, left, right| analyses.combine(operator, left, right);
        let counter = counter.as_recurrence().filter(|it| it.of == self.of)?;
        analyses.is_invariant(limit, self.of).then_some(())?;

        use IntPredicate::{SGE, SGT, SLE, SLT};
        let is_signed = matches!(self.predicate, SLT | SLE | SGT | SGE);
        let sign_bit = u64::from(is_signed) << (analyses.bit_width(limit) - 1);
        let (forward, backward, extreme) =
            if is_upward { (Add, Sub, !sign_bit) } else { (Sub, Add, sign_bit) };
        let farther = match (is_upward, is_signed) {
            (true, true) => SMax,
            (true, false) => UMax,
            (false, true) => SMin,
            (false, false) => UMin,
        };
        let orient = |scev| if is_upward { scev } else { self.negate_scev(scev) };
        // Zero unless `to` is beyond `from` in the counter's direction.
        let measure_distance = |from, to| orient(combine(Sub, combine(farther, from, to), from));

        let one = self.make_constant(1);
        let stride = combine(SMax, orient(counter.step), one);
        let rounding = combine(Sub, stride, one);
        let inclusive = self.make_constant(self.continues_when(Equal).into());
        let distance = measure_distance(counter.start, combine(forward, limit, inclusive));
        let count = combine(UDiv, combine(Add, distance, rounding), stride);

        let overshoot = combine(Add, rounding, inclusive);
        let farthest_limit = combine(backward, self.make_constant(extreme), overshoot);
        let stride_error = combine(Sub, stride, orient(counter.step));
        Some((count, combine(UMax, measure_distance(farthest_limit, limit), stride_error)))
    }
}
