//! Reports which checks were removed and why, to `-Rpass=prustsan` and `-prustsan-stats`.

use crate::llvm::{Instruction, Module};
use crate::options::Settings;

/// What became of an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    Safe,
    InRange,
    Unshared,
    Repeat,
    Merged,
    Hoisted,
    BoundsOnly,
    Extent,
    SharedProbe,
    Checked,
}

const DESCRIPTIONS: [(Rule, &str, &str); 10] = [
    (Rule::Safe, "safe", "no check: it is at a constant offset inside a live object"),
    (Rule::InRange, "in-range", "no check: its index cannot leave the object"),
    (Rule::Unshared, "unshared", "no check: it is constant, or no other thread has its address"),
    (Rule::Repeat, "repeat", "no check: an earlier access to these bytes is still valid"),
    (Rule::Merged, "merged", "check merged with that of a neighbour"),
    (Rule::Hoisted, "hoisted", "checked once, before its loop"),
    (Rule::BoundsOnly, "bounds-only", "no shadow load: compared with its object's bounds"),
    (Rule::Extent, "extent", "no shadow load: compared with its base's addressable extent"),
    (Rule::SharedProbe, "shared-probe", "no shadow load: an earlier one reaches these bytes"),
    (Rule::Checked, "checked", "checked on its own"),
];

pub struct Statistics {
    module: Module,
    wants_remarks: bool,
    counts: [u64; DESCRIPTIONS.len()],
}

impl Statistics {
    pub fn new(module: Module) -> Statistics {
        Statistics {
            module,
            wants_remarks: module.has_remarks_enabled(),
            counts: Default::default(),
        }
    }

    pub fn record_rule(&mut self, rule: Rule, access: Instruction) {
        self.counts[rule as usize] += 1;
        if self.wants_remarks && rule != Rule::Checked {
            let (_, name, description) = DESCRIPTIONS[rule as usize];
            self.module.emit_remark(access, name, description);
        }
    }

    /// Prints the counts, if `-prustsan-stats` is set.
    pub fn print_counts(self, settings: Settings) {
        if settings.statistics {
            let mut text = format!("prustsan: accesses in {}\n", self.module.source_name());
            for (rule, name, description) in DESCRIPTIONS {
                text += &format!("{:9} {name:12} {description}\n", self.counts[rule as usize]);
            }
            let visit_count = crate::llvm::VISIT_COUNT.get();
            eprintln!(
                "{text}{visit_count:9} visits       instructions and uses that the pass visited"
            );
        }
    }
}
