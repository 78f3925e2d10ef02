//! Whether an object's address goes where its function cannot follow.
//!
//! If every use of an object is an access that names it, or a call that provably stays inside it,
//! then each access can be compared with its bounds, and nothing can poison it. Such a local needs
//! no redzones, and such a local or global no addressability test.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use crate::access::{Extent, find_accesses};
use crate::llvm::{Call, Function, Instruction, Module, Opcode, Value};

/// How deep a chain of calls is followed.
const MAX_CALL_DEPTH: usize = 8;

/// A use that uses an object, and is no escape.
pub struct ObjectUse {
    pub instruction: Instruction,
    /// The end offset of the accessed bytes, if their offset is constant and not negative.
    pub end: Option<u64>,
    /// A callee does it, so no bounds compare can be made.
    pub is_call: bool,
}

pub struct Exposure {
    module: Module,
    /// For a parameter: how many bytes from it its function may access, if that is all it does.
    extents: RefCell<FxHashMap<Value, Option<u64>>>,
}

impl Exposure {
    /// Must see the module before it is instrumented.
    pub fn new(module: Module) -> Exposure {
        let exposure = Exposure { module, extents: RefCell::default() };
        for function in module.functions().filter(|function| is_exact_definition(*function)) {
            for parameter in function.parameters().filter(|it| it.ty().is_pointer()) {
                exposure.get_parameter_extent(parameter, 0);
            }
        }
        exposure
    }

    /// Every use of the object, unless one lets its address escape.
    pub fn find_uses(&self, object: Value) -> Option<Vec<ObjectUse>> {
        self.find_uses_at_depth(object, 0)
    }

    fn find_uses_at_depth(&self, object: Value, depth: usize) -> Option<Vec<ObjectUse>> {
        let mut uses = Vec::new();
        let mut pointers = vec![object];
        while let Some(pointer) = pointers.pop() {
            let (base, offset) = pointer.strip_constant_offsets(self.module);
            let offset = u64::try_from(offset).ok().filter(|_| base == object);
            for user in pointer.users() {
                if user.offset_base() == Some(pointer) && user.ty().is_pointer() {
                    pointers.push(user);
                } else {
                    self.add_uses(user.as_instruction()?, pointer, offset, depth, &mut uses)?;
                }
            }
        }
        Some(uses)
    }

    fn add_uses(
        &self,
        instruction: Instruction,
        pointer: Value,
        offset: Option<u64>,
        depth: usize,
        uses: &mut Vec<ObjectUse>,
    ) -> Option<()> {
        if instruction.opcode() == Opcode::ICmp || as_lifetime_marker(instruction).is_some() {
            return Some(());
        }
        let accesses = find_accesses(self.module, instruction);
        for operand in instruction.find_operand(pointer) {
            let (size, is_call) = match accesses.iter().find(|access| access.operand == operand) {
                Some(access) if matches!(access.extent, Extent::Lanes(_)) => return None,
                Some(access) => (access.fixed_size(), false),
                None => {
                    (Some(self.get_argument_extent(instruction.as_call()?, operand, depth)?), true)
                }
            };
            let end = offset.zip(size).and_then(|(offset, size)| offset.checked_add(size));
            uses.push(ObjectUse { instruction, end, is_call });
        }
        Some(())
    }

    fn get_argument_extent(&self, call: Call, index: u32, depth: usize) -> Option<u64> {
        let callee = call.callee().filter(|callee| is_exact_definition(*callee))?;
        let parameter = callee.parameters().nth(index as usize)?;
        (index < call.argument_count() && parameter.ty().is_pointer()).then_some(())?;
        self.get_parameter_extent(parameter, depth + 1)
    }

    fn get_parameter_extent(&self, parameter: Value, depth: usize) -> Option<u64> {
        if let Some(&extent) = self.extents.borrow().get(&parameter) {
            return extent;
        }
        (depth <= MAX_CALL_DEPTH).then_some(())?;
        // Recursion counts as an escape.
        self.extents.borrow_mut().insert(parameter, None);
        let uses = self.find_uses_at_depth(parameter, depth)?;
        let extent =
            uses.iter().try_fold(0, |extent, object_use| Some(object_use.end?.max(extent)));
        self.extents.borrow_mut().insert(parameter, extent);
        extent
    }
}

/// Whether calls run this body, and it uses its parameters only as IR values.
fn is_exact_definition(function: Function) -> bool {
    !function.is_declaration()
        && !function.is_interposable()
        && function.is_dso_local()
        && !function.has_attribute("naked")
}

/// Whether a lifetime marker starts a scope, and its pointer.
pub fn as_lifetime_marker(instruction: Instruction) -> Option<(bool, Value)> {
    let call = instruction.as_call()?;
    let name = call.intrinsic_name()?;
    let is_start = name.strip_prefix("llvm.lifetime.")?.starts_with("start");
    Some((is_start, call.operand(call.argument_count() - 1)))
}
