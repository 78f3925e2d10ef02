//! Keeps instrumentation out of ifunc resolvers and their callees, which the dynamic linker runs
//! before the runtime has started.

use prustsan_abi::Mode;
use rustc_hash::FxHashMap;

use crate::instrument::linking;
use crate::llvm::{Call, Function, Module, Opcode};

/// What resolvers call in libc, beside the functions that LLVM knows and those with reserved names.
const FEATURE_QUERIES: [&str; 2] = ["getauxval", "sysconf"];

/// Excludes each resolver, and makes it call excluded clones of the module's functions. Their other
/// callers thus keep their checks. In an executable, the runtime is started before a call that may
/// reach another module's instrumented code; a library's resolver may run before the runtime is relocated.
pub fn exclude_resolvers(module: Module, mode: Mode) {
    let mut worklist: Vec<Function> = module.ifunc_resolvers().collect();
    let mut excluded: FxHashMap<Function, Function> = worklist.iter().map(|&it| (it, it)).collect();
    while let Some(function) = worklist.pop() {
        function.add_attribute("disable_sanitizer_instrumentation");
        let calls: Vec<Call> = function.calls().collect();
        for call in calls {
            if let Some(callee) = call.callee().filter(|it| !it.is_declaration()) {
                let replacement = *excluded.entry(callee).or_insert_with(|| {
                    let replacement =
                        if can_clone(callee) { callee.clone_as_internal() } else { callee };
                    worklist.push(replacement);
                    replacement
                });
                call.set_callee(replacement);
            } else if !linking::may_be_library(module) && may_reach_instrumented_code(module, call)
            {
                linking::start_runtime_before(module, mode, *call);
            }
        }
    }
}

fn may_reach_instrumented_code(module: Module, call: Call) -> bool {
    let is_in_system_library = |callee: Function| {
        callee.is_system_function(module) || FEATURE_QUERIES.contains(&callee.name().as_str())
    };
    call.inline_assembly().is_none() && !call.callee().is_some_and(is_in_system_library)
}

/// A clone would bypass another definition, repeat assembly labels or jump into the original.
fn can_clone(function: Function) -> bool {
    !function.is_interposable()
        && !function.has_attribute("naked")
        && !function.blocks().any(|block| block.terminator().opcode() == Opcode::IndirectBr)
}
