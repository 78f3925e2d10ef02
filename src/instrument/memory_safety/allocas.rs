//! Finds the locals that need redzones, and protects those that are made at run time.

use prustsan_abi::frame::ALLOCA_REDZONE;

use super::Emitter;
use crate::access::Access;
use crate::llvm::{Builder, Function, Instruction, Module, Opcode, Value};
use crate::plan::exposure::as_lifetime_marker;
use crate::plan::objects::{ModuleObjects, Objects, get_static_size};
use crate::plan::stack_depth::is_only_compared;
use prustsan_abi::entry;

/// No frame can be this large, and leaving such locals out keeps its arithmetic from overflowing.
const MAX_LOCAL_SIZE: u64 = 1 << 40;

/// The allocas whose address escapes.
#[derive(Default)]
pub struct ExposedLocals {
    pub fixed: Vec<Instruction>,
    pub dynamic: Vec<Instruction>,
    /// A pointer to a fixed one may outlive the call.
    pub may_outlive_call: bool,
}

impl ExposedLocals {
    pub fn find(module: Module, function: Function, objects: &Objects) -> ExposedLocals {
        let mut exposed = ExposedLocals::default();
        // A coroutine's locals are yet to move to the heap, and escaped ones must stay put.
        let is_pinned = |it: Instruction| it.calls_intrinsic("llvm.localescape");
        if function.has_attribute("presplitcoroutine")
            || function.entry_block().instructions().any(is_pinned)
        {
            return exposed;
        }
        for local in function.instructions().filter(|it| it.opcode() == Opcode::Alloca) {
            if !local.is_ordinary_alloca() || !objects.is_exposed(local) {
                continue;
            }
            match get_static_size(module, local) {
                Some(1..MAX_LOCAL_SIZE) => exposed.fixed.push(local),
                Some(_) => {}
                None => exposed.dynamic.push(local),
            }
        }
        exposed.may_outlive_call = exposed.fixed.iter().any(|&local| {
            local.may_be_captured() && !is_only_compared(local, &objects.locals.variables)
        });
        exposed
    }
}

fn is_static_alloca(module: Module, instruction: Instruction) -> bool {
    instruction.opcode() == Opcode::Alloca && get_static_size(module, instruction).is_some()
}

/// The first instruction after the leading static allocas.
pub fn find_body_start(module: Module, function: Function) -> Instruction {
    let mut instructions = function.entry_block().instructions();
    instructions.find(|&it| !is_static_alloca(module, it)).expect("a block has a terminator")
}

/// Moves static allocas to the top, so that they stay in the entry block when it is split.
pub fn hoist_static_allocas(module: Module, function: Function) {
    let start = find_body_start(module, function);
    let rest = std::iter::successors(Some(start), |instruction| instruction.next());
    for local in rest.filter(|&it| is_static_alloca(module, it)).collect::<Vec<_>>() {
        local.move_before(start);
    }
}

/// The instructions before which the function's epilogue goes.
fn find_exits(function: Function) -> Vec<Instruction> {
    let terminators = function.blocks().map(|block| block.terminator());
    let exits = terminators.filter(|it| matches!(it.opcode(), Opcode::Return | Opcode::Resume));
    let must_tail = |it: &Instruction| it.as_call().is_some_and(|call| call.is_must_tail());
    exits.map(|exit| exit.block().instructions().find(must_tail).unwrap_or(exit)).collect()
}

/// The lifetime markers of an alloca, each with whether it starts the scope.
pub fn find_lifetime_markers(local: Instruction) -> Vec<(Instruction, bool)> {
    let users = local.user_instructions();
    users.filter_map(|user| Some((user, as_lifetime_marker(user)?.0))).collect()
}

impl Emitter {
    /// A `byval` parameter has no redzones, so one whose address escapes is copied to a local.
    pub(super) fn copy_exposed_parameters(self, function: Function, objects: &ModuleObjects) {
        for (index, parameter) in (0..).zip(function.parameters()) {
            let Some(ty) = function.byval_type(index) else { continue };
            let must_tail = |it: Value| it.as_call().is_some_and(|call| call.is_must_tail());
            if objects.is_unexposed(parameter) || parameter.users().any(must_tail) {
                continue;
            }
            let builder = self.builder_before(find_body_start(self.module, function));
            let alignment = function.parameter_alignment(index);
            let copy = builder.build_alloca(ty, self.module.const_i64(1), alignment);
            copy.copy_name_from(parameter);
            parameter.replace_all_uses_with(copy.value());
            let size = self.module.const_i64(self.module.allocation_size(ty));
            let arguments = [copy.value(), parameter, size, self.module.int_type(1).const_zero()];
            let overloads = [copy.ty(), parameter.ty(), size.ty()];
            builder.build_intrinsic("llvm.memcpy", &overloads, &arguments);
        }
    }

    /// `unchecked` are the accesses that no check has untagged.
    pub(super) fn protect_locals(
        self,
        function: Function,
        locals: ExposedLocals,
        unchecked: &[Access],
    ) {
        let exits = find_exits(function);
        if !locals.dynamic.is_empty() {
            self.protect_dynamic_allocas(function, &locals.dynamic, &exits);
        }
        if !locals.fixed.is_empty() {
            self.build_frame(function, &locals, &exits, unchecked);
        }
    }

    fn protect_dynamic_allocas(
        self,
        function: Function,
        locals: &[Instruction],
        exits: &[Instruction],
    ) {
        let stack_pointer = |builder: &Builder| {
            builder.build_intrinsic("llvm.stacksave", &[self.module.ptr_type()], &[])
        };
        let at_entry = stack_pointer(&self.builder_before(find_body_start(self.module, function)));
        let restores =
            function.instructions().filter(|&it| it.calls_intrinsic("llvm.stackrestore"));
        let mut pops: Vec<_> = restores.map(|restore| (restore, restore.operand(0))).collect();
        pops.extend(exits.iter().map(|&exit| (exit, at_entry)));
        for (pop, high) in pops {
            let builder = self.builder_before(pop);
            builder.call_runtime(entry::CLEAR_STACK, &[stack_pointer(&builder), high]);
        }
        locals.iter().for_each(|&local| self.pad_dynamic_alloca(local));
    }

    fn pad_dynamic_alloca(self, local: Instruction) {
        find_lifetime_markers(local).into_iter().for_each(|(marker, _)| marker.erase());
        let builder = self.builder_before(local);
        let count = builder.build_resize(local.operand(0), 64);
        let size = builder.build_mul(count, self.module.allocation_size(local.allocated_type()));
        let left = local.alignment().max(ALLOCA_REDZONE);
        let padded = builder.build_add(size, left + 2 * ALLOCA_REDZONE - 1);
        let padded = builder.build_and(padded, !(ALLOCA_REDZONE - 1));
        let block = builder.build_alloca(self.module.int_type(8), padded, left);
        let start = builder.build_offset(block.value(), left as i64);
        builder.call_runtime(entry::MARK_ALLOCA, &[start, size]);
        local.replace_all_uses_with(start);
        local.erase();
    }
}
