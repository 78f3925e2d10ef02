//! Emits the checks that [`crate::plan::loops::exact`] hoists out of loops.
//!
//! A trip count that fails its guard, or is so large that it has probably wrapped, selects a copy of the
//! loop that checks every access.

use prustsan_abi::thread::GRANULE;

use super::checks::{Check, CheckKind, Hotness, Span};
use super::policy::{Class, ThreadPolicy};
use crate::access::Access;
use crate::llvm::IntPredicate::{NE, UGT};
use crate::llvm::{Analyses, Block, Builder, Instruction, Loop, Value};
use crate::plan::loops::LoopAnalysis;
use crate::plan::loops::exact::ExactRange;

/// The most bytes that one hoisted check records.
const MAX_RECORDED_BYTES: u64 = 1 << 30;

/// The blocks of a loop, and the conditions under which its hoisted checks are invalid.
pub type GuardedLoop = (Vec<Block>, Vec<Value>);

/// Appends the hoisted checks to `checks` and their accesses to `policy.hoisted`. Returns the loops that
/// need a checked copy.
pub fn hoist_checks(
    analyses: &Analyses,
    policy: &mut ThreadPolicy,
    checks: &mut Vec<Check>,
) -> Vec<GuardedLoop> {
    let loops = LoopAnalysis::new(analyses);
    let hoist_from = |of| {
        let nest = loops.find_exact_nest(policy, policy.callees, Class::Plain, of)?;
        let ranges = Some(nest.select_exact_ranges(analyses)).filter(|it| !it.is_empty())?;
        let entry = analyses.make_preheader(of)?.terminator();
        policy.hoisted.extend(ranges.iter().flat_map(|it| &it.accesses).map(Access::key));
        let recorded = || ranges.iter().filter(|it| !it.is_subsumed);
        checks.extend(recorded().map(|range| expand_range(analyses, entry, range)));

        let sizes =
            recorded().filter_map(|it| Some((it.bytes.end - it.bytes.start, it.dimension?)));
        let (size, dimension) = sizes.max_by_key(|&(size, _)| size)?;
        let builder = Builder::before(analyses.module, entry);
        let expand =
            |it| builder.build_resize(builder.build_freeze(analyses.expand_scev(it, entry)), 64);
        let mut bailouts: Vec<_> =
            nest.guards.iter().map(|&it| builder.build_icmp(NE, expand(it), 0)).collect();
        let max_count = MAX_RECORDED_BYTES / size as u64;
        if nest.max_iterations.is_none_or(|count| count - 1 > max_count) {
            bailouts.push(builder.build_icmp(UGT, expand(dimension.count), max_count));
        }
        (!bailouts.is_empty()).then_some((of, bailouts))
    };
    let guarded: Vec<(Loop, _)> = loops.innermost_loops().filter_map(hoist_from).collect();
    // Only now, because one loop's expressions may use the values of another.
    guarded.iter().for_each(|&(of, _)| analyses.form_lcssa(of));
    guarded.into_iter().map(|(of, bailouts)| (of.blocks(), bailouts)).collect()
}

/// Computes the operands of the check for `range` before `entry`, the terminator of the preheader.
fn expand_range(analyses: &Analyses, entry: Instruction, range: &ExactRange) -> Check {
    let Access { instruction: source, is_write, alignment, .. } = range.accesses[0];
    let (base, offset) = (analyses.expand_scev(range.start, entry), range.bytes.start);
    let (size, alignment) = ((range.bytes.end - offset) as u64, (alignment.clamp(1, GRANULE), 0));
    let kind =
        range.dimension.map_or(CheckKind::Span(Span { base, offset, size, alignment }), |it| {
            let [step, count] = [it.step, it.count].map(|it| analyses.expand_scev(it, entry));
            let builder = Builder::before(analyses.module, entry);
            let (mut pointer, count) =
                (builder.build_offset(base, offset), builder.build_resize(count, 64));
            let Some(step) = range.contiguous_step else {
                let step = builder.build_int_cast(step, 64, true);
                return CheckKind::Strided([pointer, analyses.module.const_i64(size), step, count]);
            };
            let distance = builder.build_mul(count, step.unsigned_abs());
            if step < 0 {
                pointer = builder.build_ptr_add(pointer, builder.build_neg(distance));
            }
            CheckKind::Range { pointer, size: builder.build_add(distance, size) }
        });
    Check { before: entry, source, kind, is_write, hotness: Hotness::OutsideLoops }
}
