//! Address and hwaddress mode: emits the planned checks, and gives locals and globals redzones.
//!
//! The two modes differ only in the shadow's [`Geometry`]. Hwaddress mode's cells also hold a tag,
//! and its accesses go through untagged pointers.

mod allocas;
mod bounds;
mod checks;
mod extents;
mod filter;
mod frame;
mod frame_shadow;
mod frame_slots;
mod globals;
mod irregular;
mod layout;
mod loops;
mod mem_intrinsics;
mod pairs;
mod policy;
mod polling;
mod shadow;
mod tag_lookups;
mod thread_locals;

use prustsan_abi::shadow::Geometry;
use prustsan_abi::{Mode, entry};
use rustc_hash::FxHashSet;

use crate::access::find_accesses;
use crate::instrument::linking;
use crate::instrument::stages::StagedChecks;
use crate::llvm::{
    Analyses, Builder, Call, Function, Instruction, Module, Opcode, Value, Variable,
};
use crate::options::{Settings, get_sanitize_attribute};
use crate::plan::callees::Callees;
use crate::plan::objects::{Locals, ModuleObjects};
use crate::plan::{self, Statistics};
use crate::target::{Target, get_target};
use loops::Hoisted;
pub use pairs::instrument_pointer_pairs;
use policy::FunctionContext;

/// Functions after which no frame is used again.
const TERMINATING_FUNCTIONS: [&str; 7] = [
    "abort",
    "exit",
    "_exit",
    "__assert_fail",
    "__clang_call_terminate",
    "_ZSt9terminatev",
    "_ZSt21__glibcxx_assert_failPKciS0_S0_",
];

/// What every part of emission needs to know.
#[derive(Clone, Copy)]
struct Emitter {
    module: Module,
    settings: Settings,
    geometry: Geometry,
    target: &'static dyn Target,
    /// Accesses get inline tests. Otherwise each calls the runtime.
    is_inline: bool,
}

pub struct MemoryPass<'a> {
    emitter: Emitter,
    variables_to_pad: Vec<Variable>,
    callees: &'a Callees,
    objects: ModuleObjects,
    statistics: Statistics,
}

impl MemoryPass<'_> {
    /// `settings.mode` is address or hwaddress.
    pub fn new(module: Module, settings: Settings, callees: &Callees) -> MemoryPass<'_> {
        let geometry =
            if settings.mode == Mode::Hwaddress { Geometry::TAGGED } else { Geometry::UNTAGGED };
        let target = get_target(module);
        let emitter = Emitter { module, settings, geometry, target, is_inline: true };
        MemoryPass {
            emitter,
            variables_to_pad: emitter.find_variables_to_pad(),
            callees,
            objects: ModuleObjects::new(module, settings),
            statistics: Statistics::new(module),
        }
    }

    /// Whether `function` is instrumented. `no_sanitize` and ignorelists exclude one.
    pub fn is_checked(&self, function: Function) -> bool {
        function.has_attribute(get_sanitize_attribute(self.emitter.settings.mode))
    }

    /// At each access, the `other` checks follow those of this pass.
    pub fn instrument_function(
        &mut self,
        function: Function,
        other: Option<&mut dyn StagedChecks>,
    ) {
        let MemoryPass { callees, objects, statistics, .. } = self;
        let emitter = self.emitter.adjust_for_size(function);
        emitter.instrument_function(function, callees, objects, statistics, other);
    }

    pub fn finish_module(self) {
        self.emitter.module.functions().for_each(drop_tagged_globals);
        self.emitter.pad_variables(&self.variables_to_pad);
        self.statistics.print_counts(self.emitter.settings);
    }
}

impl Emitter {
    fn instrument_function(
        self,
        function: Function,
        callees: &Callees,
        objects: &ModuleObjects,
        statistics: &mut Statistics,
        mut other: Option<&mut dyn StagedChecks>,
    ) {
        let optimizes_for_speed = self.settings.optimize && !function.has_attribute("optsize");
        // An inline comparison would bypass the other checks, which are in its interceptor.
        let comparisons = if optimizes_for_speed && other.is_none() {
            mem_intrinsics::find_short_comparisons(function)
        } else {
            Vec::new()
        };
        linking::prepare_function(self.module, function);
        self.copy_exposed_parameters(function, objects);
        allocas::hoist_static_allocas(self.module, function);
        let context =
            FunctionContext { emitter: self, callees, objects, locals: Locals::default() };
        let mut analyses = Analyses::new(self.module, function);
        let policy = context.make_policy(&analyses, &[], &[]);
        let exposed = allocas::ExposedLocals::find(self.module, function, &policy.objects);
        if let Some(other) = &mut other {
            analyses = other.hoist_checks(analyses);
        }
        let (mut hoisted, mut extents) = (Vec::new(), Vec::new());
        if self.settings.plan && optimizes_for_speed {
            let policy = context.make_policy(&analyses, &[], &[]);
            let nests = plan::loops::LoopAnalysis::new(&analyses).find_covering_nests(&policy);
            let nests = self.prepare_nests(&analyses, &nests);
            if !nests.is_empty() {
                drop(analyses);
                hoisted.extend(
                    nests.into_iter().flat_map(|nest| self.version_nest(nest, &mut extents)),
                );
                analyses = Analyses::new(self.module, function);
            }
        }
        let policy = context.make_policy(&analyses, &hoisted, &extents);
        let plan = plan::plan_checks(&analyses, &policy, self.settings.plan, statistics);
        // A wrong guess could take an address below zero if the program is loaded low.
        let may_guess = self.settings.plan
            && self.settings.optimize
            && self.has_aliases()
            && self.module.has_flag("PIC Level");
        let lookups = match self.geometry.is_tagged() {
            true => tag_lookups::plan_tag_lookups(&analyses, &plan, may_guess),
            false => Vec::new(),
        };
        let cold = plan::cold::find_cold_blocks(&analyses);
        let hoisted_keys = policy.hoisted;
        other.iter_mut().for_each(|other| other.plan_checks(&analyses));
        drop(analyses);

        self.instrument_calls(function);
        let copies = self.classify_mem_intrinsics(&plan);
        let filters = self.choose_filters(&plan, &cold, optimizes_for_speed);
        self.emit_checks(&plan, &lookups, &filters, &copies, &mut extents);
        let mut other_copies = other.map(StagedChecks::emit_checks).unwrap_or_default();
        other_copies.retain(|(call, _)| !copies.is_replaced(**call));
        let mut unchecked = self.replace_mem_intrinsics(&plan, copies);
        let erased: FxHashSet<_> = other_copies.iter().map(|(call, _)| **call).collect();
        unchecked
            .retain(|it| !hoisted_keys.contains(&it.key()) && !erased.contains(&it.instruction));
        for Hoisted { access, untagging } in hoisted {
            if let Some(untagging) = untagging {
                self.untag_operand(&access, |builder| {
                    builder.build_ptr_add(access.pointer(), untagging)
                });
            }
        }
        comparisons.into_iter().rev().for_each(|(call, size)| self.inline_comparison(call, size));
        for (call, kind) in other_copies {
            linking::replace_mem_intrinsic(self.module, call, kind);
        }
        self.protect_locals(function, exposed, &unchecked);
    }

    /// A huge function gets plain calls, since the code generator is slow on so many blocks.
    fn adjust_for_size(self, function: Function) -> Emitter {
        const MAX_INLINE_ACCESSES: usize = 25_000;
        let is_local = |it: Value| it.has_opcode(Opcode::Alloca);
        let all = function.instructions().flat_map(|each| find_accesses(self.module, each));
        if all.filter(|access| !is_local(access.pointer())).count() <= MAX_INLINE_ACCESSES {
            return self;
        }
        let settings = Settings { optimize: false, ..self.settings };
        Emitter { is_inline: false, settings, ..self }
    }

    /// Whether pointers have tags, and each tag is a separate mapping.
    fn has_aliases(self) -> bool {
        self.geometry.is_tagged() && self.target.parameters().tags_are_aliases
    }

    fn builder_before(self, instruction: Instruction) -> Builder {
        Builder::before(self.module, instruction)
    }

    fn instrument_calls(self, function: Function) {
        for call in function.calls() {
            if may_discard_frames(call) {
                self.builder_before(*call).call_runtime(entry::LEAVE_FRAMES, &[]);
            } else if call.intrinsic_name().as_deref() == Some("llvm.prefetch.p0") {
                self.prefetch_shadow(call);
            }
        }
    }
}

/// Whether `call` may leave frames without running their epilogues.
fn may_discard_frames(call: Call) -> bool {
    let is_terminating = |callee: Function| {
        callee.is_intrinsic() || TERMINATING_FUNCTIONS.contains(&&*callee.name())
    };
    call.has_attribute("noreturn")
        && !call.has_metadata("nosanitize")
        && !call.callee().is_some_and(is_terminating)
}

/// Clang turns this feature on for stock's tags. It slows every use of a global.
fn drop_tagged_globals(function: Function) {
    let features = function.attribute_value("target-features");
    if let Some(features) = features.filter(|features| features.contains("+tagged-globals")) {
        function.set_attribute("target-features", &features.replace("+tagged-", "-tagged-"));
    }
}
