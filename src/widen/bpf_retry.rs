//! The back edge of a retry loop on BPF, whose verifier accepts only loops that must end.
//!
//! `may_goto` (Linux 6.9) continues a loop until the kernel's budget is exhausted. Then the kernel
//! takes its jump, or in recent versions ends the program. Either way the operation has no effect.
//! So a counter that user space can read is incremented before each `may_goto`, and decremented
//! only if that falls through.

use crate::llvm::{Atomic, Block, Builder, Linkage, Module, Value};

const FAILURE_COUNTER: &str = "prustsan_failed_atomics";

/// Returns a new block that goes to `exit` if the budget is exhausted. Otherwise control reaches
/// the unterminated block in which this leaves `builder`.
pub fn build_budget_check(builder: &Builder, atomic: Atomic, exit: Block) -> Block {
    let module = builder.module;
    let [check, resume] = [(); 2].map(|()| exit.function().append_block());
    let counter = get_failure_counter(module, atomic);
    builder.position_at_end(check);
    builder.build_relaxed_add(counter, module.const_i64(1));
    builder.build_asm_goto("may_goto ${0:l}", resume, exit);
    builder.position_at_end(resume);
    builder.build_relaxed_add(counter, module.int_type(64).const_all_ones());
    check
}

/// The program may define the counter, so that its BTF and its skeleton name it.
fn get_failure_counter(module: Module, atomic: Atomic) -> Value {
    let define = || module.define_variable(FAILURE_COUNTER, module.const_i64(0), Linkage::WeakAny);
    let counter = module.get_variable(FAILURE_COUNTER).unwrap_or_else(define);
    if counter.value_type() != module.int_type(64) {
        module.emit_error(Some(*atomic), &format!("{FAILURE_COUNTER} must be a 64-bit integer"));
    }
    counter.value()
}
