//! Thread mode: tests each plain access against the shadow, and shows the runtime every atomic.

mod atomics;
mod checks;
mod library_calls;
mod loops;
mod policy;

use prustsan_abi::Mode;
use prustsan_abi::thread::{LOCAL, ThreadState};
use rustc_hash::FxHashSet;

use crate::access::MemIntrinsic;
use crate::instrument::linking;
use crate::instrument::stages::StagedChecks;
use crate::instrument::versioning::VersionedLoop;
use crate::llvm::{Analyses, Builder, Call, Function, Instruction, Module, Opcode, Value};
use crate::options::{Settings, get_sanitize_attribute, get_thread_options};
use crate::plan::callees::Callees;
use crate::plan::loops::LoopAnalysis;
use crate::plan::{self, Statistics};
use crate::target::get_target;
use checks::{Check, Hotness, TestStyle};
use policy::ThreadPolicy;

/// An innermost loop with no more blocks than this gets the longer inline test.
const MAX_TIGHT_LOOP_BLOCKS: usize = 12;

pub struct ThreadPass<'a> {
    module: Module,
    settings: Settings,
    callees: &'a Callees,
    statistics: Statistics,
    instruments_accesses: bool,
    instruments_atomics: bool,
}

impl<'a> ThreadPass<'a> {
    pub fn new(module: Module, settings: Settings, callees: &'a Callees) -> ThreadPass<'a> {
        let [instruments_accesses, instruments_atomics] = get_thread_options();
        let statistics = Statistics::new(module);
        ThreadPass {
            module,
            settings,
            callees,
            statistics,
            instruments_accesses,
            instruments_atomics,
        }
    }

    /// `None` if the plain accesses of `function` are not checked.
    pub fn start_function(&mut self, function: Function) -> Option<RaceChecks<'_, 'a>> {
        let is_checked = function.has_attribute(get_sanitize_attribute(Mode::Thread));
        let style = match self.settings.optimize {
            false => TestStyle::Assembly,
            true if ["optnone", "minsize"].iter().any(|name| function.has_attribute(name)) => {
                TestStyle::None
            }
            true => TestStyle::Branch,
        };
        let (policy, checks) = (ThreadPolicy::new(self.callees), Vec::new());
        (self.instruments_accesses && is_checked).then_some(RaceChecks {
            pass: self,
            function,
            style,
            policy,
            checks,
            has_checks: false,
        })
    }

    /// Follows every other change to `function`.
    pub fn finish_function(&self, function: Function, has_checks: bool) {
        // Even an unchecked function's atomics order the accesses of others.
        if self.instruments_atomics {
            atomics::instrument_atomics(self.module, function);
            library_calls::instrument_library_calls(self.module, function);
        }
        if has_checks || function.instructions().any(is_function_call) {
            record_function_entry(self.module, function);
        }
    }

    pub fn finish_module(self) {
        self.statistics.print_counts(self.settings);
    }
}

/// The checks of one function's plain accesses.
pub struct RaceChecks<'pass, 'a> {
    pass: &'pass mut ThreadPass<'a>,
    function: Function,
    style: TestStyle,
    policy: ThreadPolicy<'a>,
    checks: Vec<Check>,
    pub has_checks: bool,
}

impl StagedChecks for RaceChecks<'_, '_> {
    fn hoist_checks(&mut self, analyses: Analyses) -> Analyses {
        if !self.pass.settings.plan || self.style != TestStyle::Branch {
            return analyses;
        }
        let guarded_loops = loops::hoist_checks(&analyses, &mut self.policy, &mut self.checks);
        if guarded_loops.is_empty() {
            return analyses;
        }
        drop(analyses);
        for (blocks, bailouts) in guarded_loops {
            VersionedLoop::new(self.pass.module, &blocks, &bailouts);
        }
        Analyses::new(self.pass.module, self.function)
    }

    fn plan_checks(&mut self, analyses: &Analyses) {
        let ThreadPass { module, settings, statistics, .. } = self.pass;
        let plan = plan::plan_checks(analyses, &self.policy, settings.plan, statistics);
        self.checks.extend(checks::collect_checks(*module, &plan));
        let innermost: Vec<_> =
            LoopAnalysis::new(analyses).innermost_loops().map(|it| it.blocks()).collect();
        let tight: FxHashSet<_> = innermost
            .into_iter()
            .filter(|it| it.len() <= MAX_TIGHT_LOOP_BLOCKS)
            .flatten()
            .collect();
        let cold = plan::cold::find_cold_blocks(analyses);
        for check in &mut self.checks {
            let block = check.before.block();
            if cold.contains(&block) {
                check.hotness = Hotness::Cold;
            } else if analyses.innermost_loop(block).is_some() {
                check.hotness =
                    if tight.contains(&block) { Hotness::TightLoop } else { Hotness::Loop };
            }
        }
        self.has_checks = !self.checks.is_empty();
    }

    fn emit_checks(&mut self) -> Vec<(Call, MemIntrinsic)> {
        let ThreadPass { module, settings, .. } = *self.pass;
        let shadow_offset =
            (get_target(module).parameters().get_thread_shadow_offset)(settings.mode);
        let checks = std::mem::take(&mut self.checks);
        checks::emit_checks(module, self.function, checks, self.style, shadow_offset)
    }
}

fn is_function_call(instruction: Instruction) -> bool {
    instruction
        .as_call()
        .is_some_and(|call| call.intrinsic_name().is_none() && call.inline_assembly().is_none())
}

/// Raises [`ThreadState::entered`] on entry, so that the function appears in past stacks.
fn record_function_entry(module: Module, function: Function) {
    linking::prepare_function(module, function);
    function.set_attribute("disable-tail-calls", "true");
    let first = function.entry_block().instructions().find(|it| it.opcode() != Opcode::Alloca);
    let builder = Builder::before(module, first.expect("a block has a terminator"));
    let (word, level) = (module.int_type(64), module.const_i32(0));
    let frame = builder.build_intrinsic("llvm.frameaddress", &[module.ptr_type()], &[level]);
    let entered = build_local_field(&builder, std::mem::offset_of!(ThreadState, entered));
    let both = [builder.build_load(word, entered).value(), builder.build_address(frame)];
    builder.build_store(builder.build_intrinsic("llvm.umax", &[word], &both), entered, 8);
}

/// The address of a field of this thread's [`ThreadState`].
fn build_local_field(builder: &Builder, offset: usize) -> Value {
    let ty = builder.module.int_type(64).array_type(size_of::<ThreadState>() as u64 / 8);
    builder.build_offset(linking::build_thread_local_address(builder, LOCAL, ty), offset as i64)
}
