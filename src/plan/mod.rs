//! Chooses the checks that a function's accesses need. It changes no IR.
//!
//! Each rule's file opens with the reason why it loses no report.

pub mod callees;
pub mod cold;
pub mod exposure;
mod flow;
mod indexes;
pub mod loops;
mod merge;
pub mod objects;
pub mod stack_depth;
mod statistics;

mod variables;

use std::hash::Hash;

use rustc_hash::FxHashMap;

pub use flow::find_reachable_blocks;
pub use merge::{Check, Limits};
pub use statistics::{Rule, Statistics};

use crate::access::{Access, find_accesses};
use crate::llvm::{Analyses, Instruction, Opcode, Value};
use merge::{Event, Span};

/// What a mode tells the planner.
pub trait Policy {
    /// The kind of test that an access gets. Only accesses of one class subsume each other.
    type Class: Copy + Eq + Hash;

    fn limits(&self) -> Limits;

    /// Whether `instruction` invalidates earlier checks.
    fn is_barrier(&self, instruction: Instruction) -> bool;

    /// Whether a check expires with time, and so is invalid in and after a later loop.
    fn checks_expire(&self) -> bool {
        false
    }

    /// The access's class, or the rule by which it needs no check.
    fn classify_access(&self, access: &Access) -> Result<Self::Class, Rule>;

    /// One representative for all the pointers that are known to equal `base`.
    fn canonicalize(&self, base: Value) -> Value {
        base
    }

    /// The rule by which a test of this class loads no shadow, if it loads none.
    fn get_rule(&self, _class: Self::Class) -> Option<Rule> {
        None
    }
}

/// An access of fixed size, at a constant offset from a base.
#[derive(Clone, Copy, Debug)]
pub struct Site<Class> {
    pub access: Access,
    pub class: Class,
    pub base: Value,
    pub offset: i64,
    pub size: u64,
}

/// What to do about each access in a function's reachable blocks.
pub struct Plan<Class> {
    pub sites: Vec<Site<Class>>,
    /// Their members index `sites`. A check comes after those that dominate it.
    pub checks: Vec<Check>,
    /// Sites that need no check, each with the check that subsumes it.
    pub repeats: Vec<(usize, usize)>,
    /// Accesses that no one test covers: long, of variable length, or by lanes.
    pub irregular: Vec<(Access, Class)>,
    /// Accesses that the policy elided.
    pub elided: Vec<Access>,
}

/// Offsets beyond this are left in the base, so that arithmetic on them cannot overflow.
const MAX_OFFSET: u64 = 1 << 30;

/// With `combine` false, every access that `policy` does not elide gets a check of its own.
pub fn plan_checks<P: Policy>(
    analyses: &Analyses,
    policy: &P,
    combine: bool,
    statistics: &mut Statistics,
) -> Plan<P::Class> {
    let blocks = find_reachable_blocks(analyses.function);
    let mut collector = Collector::new(analyses, policy);
    let mut events = vec![Vec::new(); blocks.len()];
    let headers = flow::find_cycle_headers(&blocks);
    for (block, events) in blocks.iter().zip(&mut events) {
        if policy.checks_expire() && headers.contains(block) {
            events.push(Event::Barrier);
        }
        for instruction in block.instructions() {
            for access in find_accesses(analyses.module, instruction) {
                events.extend(collector.add_access(access, statistics));
                events.extend((!combine).then_some(Event::Barrier));
            }
            if policy.is_barrier(instruction) {
                events.push(Event::Barrier);
            } else if may_stop(instruction) {
                events.push(Event::MayStop);
            }
        }
    }
    let Collector { mut plan, spans, .. } = collector;
    if !spans.is_empty() {
        let graph = flow::Graph::new(analyses, &blocks);
        let merged = merge::merge_checks(&graph, &events, &spans, policy.limits());
        (plan.checks, plan.repeats) = (merged.checks, merged.repeats);
    }
    plan.record_statistics(policy, statistics);
    plan
}

/// Whether moving a report from after `instruction` to before it could be wrong or hide output.
fn may_stop(instruction: Instruction) -> bool {
    match instruction.as_call() {
        Some(call) => {
            !call.always_continues() || !call.callee().is_some_and(|it| it.is_intrinsic())
        }
        None => instruction.opcode() == Opcode::Store && instruction.is_volatile(),
    }
}

struct Collector<'a, P: Policy> {
    analyses: &'a Analyses,
    policy: &'a P,
    plan: Plan<P::Class>,
    /// One for each site.
    spans: Vec<Span>,
    bases: FxHashMap<(Value, P::Class), usize>,
}

impl<'a, P: Policy> Collector<'a, P> {
    fn new(analyses: &'a Analyses, policy: &'a P) -> Self {
        let (sites, checks, repeats, irregular, elided) = Default::default();
        let plan = Plan { sites, checks, repeats, irregular, elided };
        Collector { analyses, policy, plan, spans: Vec::new(), bases: FxHashMap::default() }
    }

    fn add_access(&mut self, access: Access, statistics: &mut Statistics) -> Option<Event> {
        let class = match self.policy.classify_access(&access) {
            Ok(class) => class,
            Err(rule) => {
                statistics.record_rule(rule, access.instruction);
                self.plan.elided.push(access);
                return None;
            }
        };
        let max_size = self.policy.limits().max_size as u64;
        let Some(size) = access.fixed_size().filter(|&size| size <= max_size) else {
            self.plan.irregular.push((access, class));
            return None;
        };
        let (base, offset) = match access.pointer().strip_constant_offsets(self.analyses.module) {
            (_, offset) if offset.unsigned_abs() > MAX_OFFSET => (access.pointer(), 0),
            near => near,
        };
        let fresh = self.bases.len();
        let number = *self.bases.entry((self.policy.canonicalize(base), class)).or_insert(fresh);
        let bytes = offset..offset + size as i64;
        self.spans.push(Span { base: number, bytes, is_write: access.is_write });
        self.plan.sites.push(Site { access, class, base, offset, size });
        Some(Event::Access(self.spans.len() - 1))
    }
}

impl<Class: Copy> Plan<Class> {
    fn record_statistics(&self, policy: &impl Policy<Class = Class>, statistics: &mut Statistics) {
        let mut note =
            |rule, site: usize| statistics.record_rule(rule, self.sites[site].access.instruction);
        for (index, check) in self.checks.iter().enumerate() {
            let first = check.members[0];
            let probed = if check.probe_owner == index { Rule::Checked } else { Rule::SharedProbe };
            note(policy.get_rule(self.sites[first].class).unwrap_or(probed), first);
            check.members[1..].iter().for_each(|&member| note(Rule::Merged, member));
        }
        self.repeats.iter().for_each(|&(site, _)| note(Rule::Repeat, site));
        for (access, _) in &self.irregular {
            statistics.record_rule(Rule::Checked, access.instruction);
        }
    }
}
