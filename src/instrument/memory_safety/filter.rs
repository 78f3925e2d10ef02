//! How precisely an inline test reads a probe.
//!
//! An exact test adds the pointer's offset within its granule to the cell. Assuming the worst offset
//! instead saves two instructions of six, and fails only within a granule of the object's end.

use rustc_hash::FxHashSet;

use super::Emitter;
use crate::llvm::Block;
use crate::plan::objects::Requirements;
use crate::plan::{Plan, Site};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Filter {
    Exact,
    /// Assumes the worst offset. For a structure that goes on well past the accessed fields.
    Coarse,
    /// As `Coarse`, with the exact test out of line.
    Staged,
    /// No probe: the runtime checks each access. For cold blocks.
    None,
}

/// From a probe's base: where the accesses that share it end, and where their types say the object
/// ends at the earliest.
#[derive(Clone, Copy)]
struct EndOffsets {
    accesses: i64,
    object: i64,
}

impl Emitter {
    /// The filter for each of a plan's checks. Those that share a probe have the same.
    pub(super) fn choose_filters(
        self,
        plan: &Plan<Requirements>,
        cold: &FxHashSet<Block>,
        optimizes_for_speed: bool,
    ) -> Vec<Filter> {
        let mut ends = vec![EndOffsets { accesses: i64::MIN, object: i64::MIN }; plan.checks.len()];
        for check in &plan.checks {
            let ends = &mut ends[check.probe_owner];
            ends.accesses = ends.accesses.max(check.hull.end);
            let typed =
                check.members.iter().map(|&member| estimate_struct_end(&plan.sites[member]));
            ends.object = typed.fold(ends.object, i64::max);
        }
        let slack = self.geometry.granule as i64 - 1;
        // Too many objects end within a tagged granule of their accesses for staging to pay.
        let may_stage = optimizes_for_speed && !self.geometry.is_tagged();
        let choose = |owner: usize| {
            let Site { base, access, .. } = plan.sites[plan.checks[owner].members[0]];
            // Where such a base, `this` for instance, is a whole block, its last field would always take the
            // second stage.
            let claims_alignment = base.known_alignment(self.module) >= self.geometry.granule;
            match may_stage && !claims_alignment {
                _ if cold.contains(&access.instruction.block()) => Filter::None,
                _ if ends[owner].accesses + slack <= ends[owner].object => Filter::Coarse,
                true => Filter::Staged,
                false => Filter::Exact,
            }
        };
        plan.checks.iter().map(|check| choose(check.probe_owner)).collect()
    }
}

/// A structure holds its last field, and is padded to the alignment of each.
fn estimate_struct_end(site: &Site<Requirements>) -> i64 {
    const MAX_DISTANCE: u64 = 1 << 10;
    let to_last = site.access.instruction.bytes_to_last_field().min(MAX_DISTANCE);
    let rest = site.size.max(to_last + 1).next_multiple_of(site.access.alignment.min(8));
    site.offset + rest as i64
}
