//! Accesses to objects whose size the compiler knows.
//!
//! - **Safe.** An access that lies within a local in scope, a `byval` parameter or a global needs no
//!   check, nor does one through a select or phi of such pointers. A global that is defined elsewhere
//!   or initialized at run time is left out: the order of initialization is checked at run time.
//!   So is a copy or a fill in a module that poisons memory, as stock checks those.
//! - **Bounds.** Any other access to an object of exact size is compared with that size, which
//!   catches an overflow at any distance. If the object is not exposed (see [`super::exposure`])
//!   that is all that can go wrong. Otherwise its addressability is tested too, as it may be poisoned.
//!   A pointer that is rebased to another object (see [`super::indexes`]) is not compared.

use std::cell::RefCell;

use rustc_hash::{FxHashMap, FxHashSet};

use super::exposure::{Exposure, ObjectUse};
use super::indexes::{has_unreliable_range, is_rebased};
use super::statistics::Rule;
use super::variables::Variables;
use crate::access::{Access, Extent};
use crate::llvm::{Analyses, Call, Instruction, Linkage, Module, Opcode, Value, Variable};
use crate::options::Settings;

/// The most selects and phis that one proof traverses.
const MAX_SELECT_COUNT: usize = 16;
/// How many additions lie between a pointer and its object at most. It keeps planning linear.
const MAX_OFFSET_DEPTH: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Object {
    pub start: Value,
    /// Two integers whose product is the size.
    pub size: [Value; 2],
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Local(Instruction),
    Parameter,
    Global(Variable),
    Heap,
}

impl Object {
    pub fn fixed_size(&self) -> Option<u64> {
        self.size[0].as_unsigned()?.checked_mul(self.size[1].as_unsigned()?)
    }

    fn contains(&self, offset: i64, size: u64) -> bool {
        let end = u64::try_from(offset).ok().and_then(|offset| offset.checked_add(size));
        end.zip(self.fixed_size()).is_some_and(|(end, size)| end <= size)
    }

    /// Whether neither another definition nor an adjacent object in a section can extend the object.
    fn has_exact_size(&self) -> bool {
        let Kind::Global(variable) = self.kind else { return true };
        variable.is_dso_local() && variable.section().is_none() && self.fixed_size() != Some(0)
    }
}

/// The tests that an access needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Requirements {
    pub addressability: bool,
    pub bounds: Option<Object>,
    /// Replaces the test of addressability with a compare against the function's extent of this index.
    /// See [`super::loops::indexed`].
    pub extent: Option<usize>,
}

impl Requirements {
    pub const ADDRESSABILITY: Requirements =
        Requirements { addressability: true, bounds: None, extent: None };
}

/// What is known of a module's objects. It must see the module before it is instrumented.
pub struct ModuleObjects {
    settings: Settings,
    exposure: Exposure,
    /// The variables that no program can poison.
    unexposed: FxHashSet<Variable>,
    /// Whether the module poisons memory itself.
    poisons: bool,
}

impl ModuleObjects {
    pub fn new(module: Module, settings: Settings) -> ModuleObjects {
        let exposure = Exposure::new(module);
        let is_unexposed = |variable: &Variable| {
            variable.has_local_linkage() && exposure.find_uses(variable.value()).is_some()
        };
        let unexposed = module.variables().filter(is_unexposed).collect();
        let poisons = module.get_function("__asan_poison_memory_region").is_some();
        ModuleObjects { settings, exposure, unexposed, poisons }
    }

    /// Whether every use of the `byval` parameter is a direct access.
    pub fn is_unexposed(&self, parameter: Value) -> bool {
        self.exposure
            .find_uses(parameter)
            .is_some_and(|all| all.iter().all(|object_use| !object_use.is_call))
    }
}

/// Cached results for a function's allocas. They outlive the expansion of loop tests, whose
/// uses of them would look like escapes.
#[derive(Default)]
pub struct Locals {
    pub variables: Variables,
    exposed: RefCell<FxHashMap<Instruction, bool>>,
}

/// What is known of the objects that one function uses.
pub struct Objects<'a> {
    pub module: &'a ModuleObjects,
    pub locals: &'a Locals,
    pub analyses: &'a Analyses,
}

impl Objects<'_> {
    /// The tests that an access needs, or the rule by which it needs none.
    pub fn get_requirements(&self, access: &Access) -> Result<Requirements, Rule> {
        if matches!(access.extent, Extent::Lanes(_)) {
            return Ok(Requirements::ADDRESSABILITY);
        }
        let (pointer, at) = (access.pointer(), access.instruction);
        let size = access.fixed_size();
        let is_trusted = !(self.module.poisons && access.is_mem_intrinsic());
        if is_trusted
            && size
                .is_some_and(|size| self.is_safe(pointer, 0, size, at, &mut { MAX_SELECT_COUNT }))
        {
            return Err(Rule::Safe);
        }
        let Some(object) = self.find_object(pointer) else {
            return Ok(Requirements::ADDRESSABILITY);
        };
        if is_rebased(self.analyses, &self.locals.variables, pointer) {
            return Ok(Requirements::ADDRESSABILITY);
        }
        let is_within = size.is_some_and(|size| self.is_within(pointer, size, &object));
        let is_compared = object.has_exact_size() && !self.is_excluded(&object);
        let is_proved = is_within && self.module.settings.plan;
        let bounds = (is_compared && !is_proved).then_some(object);
        let is_addressable = (is_compared || is_within)
            && self.is_always_addressable(&object, at, is_within && is_trusted);
        match (!is_addressable, bounds) {
            (false, None) => Err(Rule::InRange),
            (addressability, bounds) => Ok(Requirements { addressability, bounds, extent: None }),
        }
    }

    /// Whether `local` needs redzones, and poisoning after its scope.
    pub fn is_exposed(&self, local: Instruction) -> bool {
        if self.locals.variables.is_promotable(local) {
            return false;
        }
        *self.locals.exposed.borrow_mut().entry(local).or_insert_with(|| {
            let Some(size) = get_static_size(self.analyses.module, local) else { return true };
            // A program that goes on after a report needs redzones to absorb its stray writes.
            let is_contained = |object_use: &ObjectUse| {
                object_use.end.is_some_and(|end| end <= size)
                    || !object_use.is_call && !self.module.settings.recover
            };
            let is_safe_use = |object_use: &ObjectUse| {
                is_contained(object_use) && self.is_alive(local, object_use.instruction)
            };
            !self
                .module
                .exposure
                .find_uses(local.value())
                .is_some_and(|all| all.iter().all(is_safe_use))
        })
    }

    fn is_excluded(&self, object: &Object) -> bool {
        matches!(object.kind, Kind::Global(it) if self.module.settings.is_excluded(it))
    }

    fn is_alive(&self, local: Instruction, at: Instruction) -> bool {
        !self.module.settings.use_after_scope
            || self.locals.variables.is_promotable(local)
            || self.analyses.is_alive(local, at)
    }

    /// Whether the access at `at` is always addressable, given that it stays within `object`.
    fn is_always_addressable(&self, object: &Object, at: Instruction, is_within: bool) -> bool {
        match object.kind {
            Kind::Local(local) if object.start == local.value() => {
                !self.is_exposed(local) || is_within && self.is_live(object, at)
            }
            Kind::Parameter => true,
            Kind::Global(variable) => {
                let is_unexposed =
                    variable.is_read_only() || self.module.unexposed.contains(&variable);
                is_unexposed && self.is_live(object, at)
            }
            Kind::Local(_) | Kind::Heap => false,
        }
    }

    /// Whether `object` is alive and initialized at `at`.
    fn is_live(&self, object: &Object, at: Instruction) -> bool {
        match object.kind {
            Kind::Local(local) => {
                get_static_size(self.analyses.module, local).is_some() && self.is_alive(local, at)
            }
            Kind::Parameter => true,
            Kind::Global(variable) => !variable.metadata().is_dynamically_initialized,
            Kind::Heap => false,
        }
    }

    fn is_safe(
        &self,
        pointer: Value,
        offset: i64,
        size: u64,
        at: Instruction,
        budget: &mut usize,
    ) -> bool {
        let (base, more) = pointer.strip_constant_offsets(self.analyses.module);
        let Some(offset) = offset.checked_add(more) else { return false };
        if let Some(object) = self.find_object_at(base) {
            return object.contains(offset, size) && self.is_live(&object, at);
        }
        let Some(choice) = base.as_instruction().filter(|_| *budget > 0) else { return false };
        *budget -= 1;
        let condition = match choice.opcode() {
            Opcode::Select => 1,
            Opcode::Phi => 0,
            _ => return false,
        };
        choice.operands().skip(condition).all(|arm| self.is_safe(arm, offset, size, at, budget))
    }

    fn is_within(&self, pointer: Value, size: u64, object: &Object) -> bool {
        let (base, offset) = pointer.strip_constant_offsets(self.analyses.module);
        if base == object.start {
            return object.contains(offset, size);
        }
        if !self.module.settings.optimize
            || object.fixed_size().is_none()
            || !self.analyses.is_within_scev_budget()
        {
            return false;
        }
        let analyses = self.analyses;
        let offsets =
            analyses.subtract(analyses.get_scev(pointer), analyses.get_scev(object.start));
        offsets.map(|offsets| analyses.signed_range(offsets)).is_some_and(|offsets| {
            object.contains(*offsets.start(), size) && object.contains(*offsets.end(), size)
        }) && !has_unreliable_range(pointer)
    }

    fn find_object(&self, pointer: Value) -> Option<Object> {
        let root = strip_offsets(pointer);
        self.find_object_at(root).or_else(|| self.find_forwarded_object(root))
    }

    /// The object that starts exactly at this pointer.
    fn find_object_at(&self, start: Value) -> Option<Object> {
        let module = self.analyses.module;
        let object = |kind, size| Some(Object { start, size, kind });
        let sized = |ty| [module.const_i64(module.allocation_size(ty)), module.const_i64(1)];
        if let Some(variable) = find_variable_at(start) {
            let is_defined = !variable.is_declaration()
                && !variable.is_interposable()
                && variable.linkage() != Linkage::AvailableExternally;
            return is_defined
                .then(|| object(Kind::Global(variable), sized(variable.value_type())))?;
        }
        let function = self.analyses.function;
        if start.is_argument() {
            let index = function.parameters().position(|parameter| parameter == start)?;
            return object(Kind::Parameter, sized(function.byval_type(index as u32)?));
        }
        let instruction = start.as_instruction()?;
        if instruction.opcode() == Opcode::Alloca && !instruction.allocated_type().is_scalable() {
            let [element, _] = sized(instruction.allocated_type());
            return object(Kind::Local(instruction), [element, instruction.operand(0)]);
        }
        object(Kind::Heap, get_requested_size(module, start.as_call()?)?)
    }

    /// Without optimization, pointers are kept in allocas. This forwards one that is stored once.
    fn find_forwarded_object(&self, load: Value) -> Option<Object> {
        let store = self.locals.variables.find_single_store(self.analyses, load)?;
        let stored = Some(store.operand(0)).filter(|stored| stored.ty().is_pointer())?;
        let (stored, 0) = stored.strip_constant_offsets(self.analyses.module) else { return None };
        let object = self.find_object_at(stored)?;
        // The size must be that of the allocation which the store saw.
        let is_paired =
            object.fixed_size().is_some() || stored.as_instruction()?.block() == store.block();
        let kind = if object.kind == Kind::Parameter { return None } else { object.kind };
        is_paired.then_some(Object { start: load, size: object.size, kind })
    }
}

/// The pointer that this one is computed from by additions.
pub fn strip_offsets(pointer: Value) -> Value {
    let steps = std::iter::successors(Some(pointer), |pointer| pointer.offset_base());
    steps.take(MAX_OFFSET_DEPTH).last().unwrap_or(pointer)
}

/// The size of an alloca that runs once for each call and has a constant size.
pub fn get_static_size(module: Module, local: Instruction) -> Option<u64> {
    let ty = local.allocated_type();
    let is_static = local.block() == local.block().function().entry_block() && !ty.is_scalable();
    is_static.then(|| local.operand(0).as_unsigned()?.checked_mul(module.allocation_size(ty)))?
}

fn find_variable_at(start: Value) -> Option<Variable> {
    let thread_local = || {
        let call = start.as_call()?;
        call.intrinsic_name()?
            .starts_with("llvm.threadlocal.address")
            .then(|| call.operand(0).as_variable())?
    };
    start.as_variable().or_else(thread_local)
}

/// The size that `call` requests from the allocator, as two factors.
fn get_requested_size(module: Module, call: Call) -> Option<[Value; 2]> {
    let callee =
        call.callee().filter(|callee| callee.is_declaration() && !callee.is_intrinsic())?;
    let argument = |index| {
        (index < call.argument_count())
            .then(|| call.operand(index))
            .filter(|it| it.ty().bit_width() == Some(64))
    };
    let name = callee.name();
    let index = match name.as_str() {
        "calloc" => return Some([argument(0)?, argument(1)?]),
        "malloc" | "_Znwm" | "_Znam" | "_ZnwmRKSt9nothrow_t" | "_ZnamRKSt9nothrow_t" => 0,
        "_ZnwmSt11align_val_t" | "_ZnamSt11align_val_t" => 0,
        "realloc" | "aligned_alloc" | "memalign" => 1,
        _ => return None,
    };
    Some([argument(index)?, module.const_i64(1)])
}
