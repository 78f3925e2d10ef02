//! The word that holds a field: its address, and moving values into and out of it.

use super::position::FieldPosition;
use crate::llvm::{Atomic, Builder, Opcode, Type, Value};

pub struct Word<'a> {
    pub builder: &'a Builder,
    /// The operation on the field.
    pub atomic: Atomic,
    pub pointer: Value,
    pub ty: Type,
    position: FieldPosition,
    /// How many of the word's bits are below the field.
    shift: Value,
}

impl<'a> Word<'a> {
    pub fn new(
        builder: &'a Builder,
        atomic: Atomic,
        field: Value,
        position: FieldPosition,
    ) -> Word<'a> {
        let module = builder.module;
        let ty = module.int_type(position.word_size as u32 * 8);
        let index = module.index_type(field.ty());
        let (pointer, offset) = match position.offset() {
            Some(offset) => (
                builder.build_ptr_add(field, index.const_int(offset.wrapping_neg())),
                ty.const_int(offset),
            ),
            None => {
                let mask = index.const_int(position.word_size.wrapping_neg());
                let address = builder.build_cast(field, ty);
                (
                    builder.build_intrinsic("llvm.ptrmask", &[field.ty(), index], &[field, mask]),
                    builder.build_and(address, position.word_size - 1),
                )
            }
        };
        let bytes_below = if module.is_big_endian() {
            builder.build_sub(ty.const_int(position.word_size - position.field_size), offset)
        } else {
            offset
        };
        let shift = builder.build_shl(bytes_below, 3);
        Word { builder, atomic, pointer, ty, position, shift }
    }

    /// Whether the field is known to hold the word's highest bits, so that a carry out of it is lost.
    pub fn is_field_most_significant(&self) -> bool {
        self.shift.as_unsigned() == Some((self.position.word_size - self.position.field_size) * 8)
    }

    /// The field as an integer.
    fn field_type(&self) -> Type {
        self.builder.module.int_type(self.position.field_size as u32 * 8)
    }

    fn shift_word(&self, direction: Opcode, word: Value) -> Value {
        match self.shift.as_unsigned() {
            Some(shift) => self.builder.build_binop(direction, word, shift),
            None => self.builder.build_binop(direction, word, self.shift),
        }
    }

    /// A word that has this value in the field, and zeros around it.
    pub fn insert_field(&self, value: Value) -> Value {
        let bits = self.builder.build_cast(value, self.field_type());
        let extended = self.builder.build_resize(bits, self.position.word_size as u32 * 8);
        self.shift_word(Opcode::Shl, extended)
    }

    /// The value that a word has in the field.
    pub fn extract_field(&self, word: Value) -> Value {
        let shifted = self.shift_word(Opcode::LShr, word);
        let bits = self.builder.build_resize(shifted, self.position.field_size as u32 * 8);
        self.builder.build_cast(bits, self.atomic.accessed_type())
    }

    pub fn build_field_mask(&self) -> Value {
        self.insert_field(self.field_type().const_all_ones())
    }

    pub fn build_neighbor_mask(&self) -> Value {
        self.builder.build_xor(self.build_field_mask(), self.ty.const_all_ones())
    }
}
