//! Lets two kinds of check share a function. Both are planned before either is emitted, so neither
//! takes the other's shadow loads for accesses, nor its calls for barriers.

use crate::access::MemIntrinsic;
use crate::instrument::linking::replace_mem_intrinsic;
use crate::llvm::{Analyses, Call, Function, Module};

/// One kind of check for one function. Each stage runs once, in this order.
pub trait StagedChecks {
    /// Moves checks out of loops, and returns analyses that are valid again. Accesses in any later
    /// copy of a loop are checked one by one.
    fn hoist_checks(&mut self, analyses: Analyses) -> Analyses;

    fn plan_checks(&mut self, analyses: &Analyses);

    /// Erases no instruction. Returns the operations that must become calls to the runtime.
    fn emit_checks(&mut self) -> Vec<(Call, MemIntrinsic)>;
}

/// Instruments a `function` that gets no other kind of check.
pub fn run_stages(module: Module, function: Function, checks: &mut dyn StagedChecks) {
    let analyses = checks.hoist_checks(Analyses::new(module, function));
    checks.plan_checks(&analyses);
    drop(analyses);
    for (call, kind) in checks.emit_checks() {
        replace_mem_intrinsic(module, call, kind);
    }
}
