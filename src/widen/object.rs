//! The object that a field is in.
//!
//! To the optimizer an access that overhangs its object is undefined: given the chance, as under
//! LTO, it drops a word operation on a lone `char`. So an object that this module lays out is
//! aligned and padded to whole words, which also fixes the field's offset. Any other object is
//! hidden from the optimizer.

use crate::llvm::{Builder, Instruction, Module, Opcode, Value, Variable};

/// An object whose size and alignment are this module's to choose.
#[derive(Clone, Copy)]
enum Owned {
    Local(Instruction),
    Global(Variable),
}

/// The owned object that a pointer is in, and its size.
fn find_owned_object(module: Module, pointer: Value) -> Option<(Owned, u64)> {
    let object = pointer.underlying_object();
    if let Some(global) = object.as_variable() {
        // A named section may be a table, whose entries must stay side by side.
        let is_owned = global.can_increase_alignment() && global.section().is_none();
        return is_owned
            .then(|| (Owned::Global(global), module.allocation_size(global.value_type())));
    }
    let local = object.as_opcode(Opcode::Alloca)?;
    let element = Some(local.allocated_type()).filter(|element| !element.is_scalable())?;
    let size = module.allocation_size(element).checked_mul(local.operand(0).as_unsigned()?)?;
    Some((Owned::Local(local), size))
}

/// Aligns and pads the object that a pointer is in, if it is owned. The pointer may be erased.
pub fn pad_to_whole_words(module: Module, pointer: Value, word_size: u64) {
    let Some((object, size)) = find_owned_object(module, pointer) else { return };
    let padding = size.wrapping_neg() % word_size;
    match object {
        Owned::Local(local) => {
            local.set_alignment(local.alignment().max(word_size));
            if padding != 0 {
                local.set_allocated_type(module.int_type(8).array_type(size + padding));
            }
        }
        Owned::Global(global) => {
            global.set_alignment(module.preferred_alignment(global).max(word_size));
            if padding != 0 {
                global.append_padding(module, padding);
            }
        }
    }
}

/// Lets `access` build accesses to the whole word around a pointer.
///
/// Two things hide an object that may be too small. No analysis sees through `llvm.ptr.annotation`,
/// which every code generator drops. And since LLVM holds that no access aliases an object smaller
/// than itself, wherever its pointer came from, compiler barriers keep other accesses in order.
pub fn hide_object_size(
    builder: &Builder,
    pointer: Value,
    access: impl FnOnce(Value) -> Value,
) -> Value {
    let module = builder.module;
    if find_owned_object(module, pointer).is_some() {
        return access(pointer);
    }
    let (nothing, line) = (module.const_null(), module.const_i32(0));
    let arguments = [pointer, nothing, nothing, line, nothing];
    let hidden =
        builder.build_intrinsic("llvm.ptr.annotation", &[pointer.ty(), nothing.ty()], &arguments);
    let barrier = || builder.build_asm(module.void_type(), "", "~{memory}", &[]);
    barrier();
    let result = access(hidden);
    barrier();
    result
}
