//! Which instructions end a check's validity.
//!
//! Memory becomes invalid when freed, poisoned or out of scope. So the barriers are: a call that
//! may do any of those, the end of a scope, and whatever may involve another thread: an atomic, a
//! fence or a volatile load. These include everything that acquires or releases, which is what
//! thread mode requires.
//!
//! Another thread can also free memory without synchronising, at any time. No check excludes that,
//! but it must be recent: the memory modes also stop at a loop, and at a call that may run one.

use rustc_hash::{FxHashMap, FxHashSet};

use super::flow::{find_cycle_headers, find_reachable_blocks};
use crate::llvm::{Call, Function, Instruction, Linkage, Module, Opcode};
use crate::target::{has_control_transfer, names_stack_pointer};

pub struct Callees {
    module: Module,
    /// The definitions that neither free, poison nor synchronise, but for their own locals.
    transparent: FxHashSet<Function>,
    /// The transparent definitions that reach no loop and no recursion.
    bounded: FxHashSet<Function>,
}

enum Effect {
    None,
    /// Invalidates locals of the function that it is in.
    EndsScope,
    /// Does whatever this definition does.
    Calls(Function),
    Any,
}

impl Callees {
    /// Must see the module before it is instrumented.
    pub fn new(module: Module) -> Callees {
        let mut transparent = FxHashSet::default();
        let mut opaque = Vec::new();
        let mut callers: FxHashMap<Function, Vec<Function>> = FxHashMap::default();
        for function in module.functions().filter(|function| !function.is_declaration()) {
            let is_transparent =
                function.instructions().all(|each| match get_effect(module, each) {
                    Effect::None | Effect::EndsScope => true,
                    Effect::Calls(callee) => {
                        callers.entry(callee).or_default().push(function);
                        true
                    }
                    Effect::Any => false,
                });
            if is_transparent {
                transparent.insert(function);
            } else {
                opaque.push(function);
            }
        }
        while let Some(callee) = opaque.pop() {
            let callers = callers.remove(&callee).unwrap_or_default();
            opaque.extend(callers.into_iter().filter(|caller| transparent.remove(caller)));
        }
        let bounded = find_bounded_functions(&transparent, &callers);
        Callees { module, transparent, bounded }
    }

    /// Whether `instruction` calls a definition that may run for an unbounded time.
    pub fn is_unbounded_call(&self, instruction: Instruction) -> bool {
        matches!(get_effect(self.module, instruction), Effect::Calls(it) if !self.bounded.contains(&it))
    }

    pub fn is_barrier(&self, instruction: Instruction) -> bool {
        match get_effect(self.module, instruction) {
            Effect::None => false,
            Effect::Calls(callee) => !self.transparent.contains(&callee),
            Effect::EndsScope | Effect::Any => true,
        }
    }
}

/// `callers` has one entry for each call of each function in `transparent`.
fn find_bounded_functions(
    transparent: &FxHashSet<Function>,
    callers: &FxHashMap<Function, Vec<Function>>,
) -> FxHashSet<Function> {
    let mut pending_calls: FxHashMap<Function, usize> = FxHashMap::default();
    for &caller in callers.values().flatten() {
        *pending_calls.entry(caller).or_default() += 1;
    }
    let mut worklist: Vec<Function> =
        transparent.iter().copied().filter(|it| !pending_calls.contains_key(it)).collect();
    let mut bounded = FxHashSet::default();
    while let Some(function) = worklist.pop() {
        if !transparent.contains(&function)
            || !find_cycle_headers(&find_reachable_blocks(function)).is_empty()
        {
            continue;
        }
        bounded.insert(function);
        for &caller in callers.get(&function).into_iter().flatten() {
            let call_count = pending_calls.entry(caller).or_default();
            *call_count -= 1;
            worklist.extend((*call_count == 0).then_some(caller));
        }
    }
    bounded
}

fn get_effect(module: Module, instruction: Instruction) -> Effect {
    match instruction.opcode() {
        Opcode::Load if instruction.is_volatile() || instruction.ordering().is_some() => {
            Effect::Any
        }
        Opcode::Store if instruction.ordering().is_some() => Effect::Any,
        Opcode::AtomicRMW | Opcode::AtomicCmpXchg | Opcode::Fence => Effect::Any,
        Opcode::Call | Opcode::Invoke | Opcode::CallBr => {
            get_call_effect(module, instruction.as_call().expect("the opcode is a call"))
        }
        _ => Effect::None,
    }
}

fn get_call_effect(module: Module, call: Call) -> Effect {
    let Some(callee) = call.callee() else {
        // Assembly must declare the memory that it accesses: by a clobber or an indirect operand.
        let has_no_memory_operand = |(_, constraints): (_, String)| {
            !constraints.contains('*') && !constraints.contains("memory")
        };
        let is_transparent = call.inline_assembly().is_some_and(has_no_memory_operand)
            && !names_stack_pointer(module, call)
            && !has_control_transfer(module, call);
        return if is_transparent { Effect::None } else { Effect::Any };
    };
    if callee.is_intrinsic() {
        let name = callee.name();
        if name.starts_with("llvm.lifetime.end") || name.starts_with("llvm.stackrestore") {
            return Effect::EndsScope;
        }
        if name.starts_with("llvm.coro.") {
            return Effect::Any;
        }
        if call.has_attribute("nofree") || name.starts_with("llvm.assume") {
            return Effect::None;
        }
    }
    if !callee.is_declaration() {
        return if has_trusted_body(callee) { Effect::Calls(callee) } else { Effect::Any };
    }
    // A program may declare its own function `pure` although it takes a lock or frees a cache.
    if !callee.is_system_function(module) {
        return Effect::Any;
    }
    // LLVM marks most of libc `nofree`, even fclose; but only what calls nothing back `willreturn`.
    let has_no_callbacks = call.has_attribute("nofree") && call.has_attribute("willreturn");
    if has_no_callbacks || call.only_reads_memory() { Effect::None } else { Effect::Any }
}

/// Whether a call to `function` runs this body, or another compilation of the same source.
fn has_trusted_body(function: Function) -> bool {
    let is_odr = matches!(
        function.linkage(),
        Linkage::LinkOnceODR | Linkage::WeakODR | Linkage::AvailableExternally
    );
    (function.is_dso_local() || is_odr)
        && !function.is_interposable()
        && !function.has_attribute("naked")
}
