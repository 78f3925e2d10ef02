//! Where hwaddress mode looks up a pointer's tag.
//!
//! A pointer almost always has the tag of the one that it was computed from, and a tag never
//! changes. So probes share a lookup on their common *origin*, made outside as many loops as
//! possible. That is only a guess, since programs do add the distance between two blocks to a
//! pointer. But a wrong tag untags to an address whose cell has another, so the probe fails, and the
//! cold path checks and then uses the pointer as it is. Left out on purpose: a pointer into the heap
//! that is forged from one outside it is valid, but goes unchecked.

use rustc_hash::FxHashMap;

use crate::llvm::{Analyses, Instruction, Opcode, Value};
use crate::plan::Plan;
use crate::plan::objects::{Requirements, strip_offsets};

/// How many values one search for an origin visits. It keeps planning linear.
const MAX_VISITED_VALUES: usize = 24;

/// The tag of `origin`, looked up just before `point`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TagLookup {
    pub origin: Value,
    pub point: Instruction,
}

/// One lookup for each check that `probes`. With `may_guess` false, every origin is the base itself.
pub fn plan_tag_lookups(
    analyses: &Analyses,
    plan: &Plan<Requirements>,

    may_guess: bool,
) -> Vec<Option<TagLookup>> {
    let mut latest: FxHashMap<Value, Vec<Instruction>> = FxHashMap::default();
    let mut uses: FxHashMap<TagLookup, usize> = FxHashMap::default();
    let sites = || plan.checks.iter().map(|check| &plan.sites[check.members[0]]);
    let mut lookups = Vec::new();
    for (index, site) in sites().enumerate() {
        let at = site.access.instruction;
        let origin = find_origin(site.base).filter(|_| may_guess).unwrap_or(site.base);
        let find = || {
            let points = latest.entry(origin).or_default();
            while points.pop_if(|&mut point| !runs_before(analyses, point, at)).is_some() {}
            if points.is_empty() {
                points.push(find_earliest_point(analyses, origin, at));
            }
            let lookup = TagLookup { origin, point: points[0] };
            *uses.entry(lookup).or_default() += 1;
            lookup
        };
        lookups.push(
            (plan.checks[index].probe_owner == index && site.class.addressability).then(find),
        );
    }
    // A lookup with one use gains nothing from the origin.
    for (lookup, site) in lookups.iter_mut().zip(sites()) {
        let has_one_use =
            |it: &&mut TagLookup| uses[&**it] == 1 && it.point == site.access.instruction;
        if let Some(lookup) =
            lookup.as_mut().filter(has_one_use).filter(|it| !it.origin.is_constant())
        {
            lookup.origin = site.base;
        }
    }
    lookups
}

fn runs_before(analyses: &Analyses, point: Instruction, at: Instruction) -> bool {
    if point.block() == at.block() {
        return point == at || point.comes_before(at);
    }
    analyses.block_dominates(point.block(), at.block())
}

/// The one pointer from which all that flows into this one is computed. It dominates this one.
fn find_origin(pointer: Value) -> Option<Value> {
    let (mut seen, mut next) = (vec![pointer], 0);
    let mut leaves = Vec::new();
    while let Some(&value) = seen.get(next).filter(|_| seen.len() <= MAX_VISITED_VALUES) {
        next += 1;
        let sources = match value.as_instruction().map(|it| (it, it.opcode())) {
            Some((phi, Opcode::Phi)) => phi.operands().take(MAX_VISITED_VALUES + 1).collect(),
            Some((select, Opcode::Select)) => select.operands().skip(1).collect(),
            _ => Vec::from_iter(value.offset_base()),
        };
        if sources.is_empty() {
            leaves.push(value);
        }
        for source in sources {
            if !seen.contains(&source) {
                seen.push(source);
            }
        }
    }
    let origin = match leaves[..] {
        [only] if next == seen.len() => only,
        _ => strip_offsets(pointer),
    };
    // A constant such as null implies nothing about the tag of the sum.
    Some(origin)
        .filter(|it| it.ty().is_pointer() && (!it.is_constant() || it.as_variable().is_some()))
}

/// Just before the outermost loop around `at` that does not define the origin.
fn find_earliest_point(analyses: &Analyses, origin: Value, at: Instruction) -> Instruction {
    let loops = std::iter::successors(analyses.innermost_loop(at.block()), |inner| inner.parent());
    let entries = loops.map_while(|each| {
        let entry = analyses.immediate_dominator(each.header())?.terminator();
        origin.as_instruction().is_none_or(|it| analyses.dominates(it, entry)).then_some(entry)
    });
    entries.last().unwrap_or(at)
}
