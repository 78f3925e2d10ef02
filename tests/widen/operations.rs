//! Writes IR for every narrow atomic operation, and the table of them that `compare.c` iterates over.

use std::fmt::Write;

/// Each operation with the first version of LLVM that has it.
#[rustfmt::skip]
const INTEGER_OPERATIONS: &[(&str, u32)] = &[
    ("xchg", 0), ("add", 0), ("sub", 0), ("and", 0), ("nand", 0), ("or", 0), ("xor", 0),
    ("max", 0), ("min", 0), ("umax", 0), ("umin", 0), ("uinc_wrap", 0), ("udec_wrap", 0),
    ("usub_cond", 20), ("usub_sat", 20), ("strong", 0), ("weak", 0), ("clear", 0), ("fill", 0),
];
#[rustfmt::skip]
const FLOAT_OPERATIONS: &[(&str, u32)] = &[
    ("fadd", 0), ("fsub", 0), ("fmax", 0), ("fmin", 0), ("fmaximum", 21), ("fminimum", 21),
];
const POINTER_OPERATIONS: &[(&str, u32)] = &[("xchg", 0), ("strong", 0), ("weak", 0)];

#[derive(Clone, Copy)]
struct FieldType {
    name: &'static str,
    size: u32,
    /// The lowest exponent bit of each lane.
    exponent_bits: u32,
    operations: &'static [(&'static str, u32)],
}

const fn create_integer_type(name: &'static str, size: u32) -> FieldType {
    FieldType { name, size, exponent_bits: 0, operations: INTEGER_OPERATIONS }
}

const fn create_float_type(name: &'static str, size: u32, exponent_bits: u32) -> FieldType {
    FieldType { name, size, exponent_bits, operations: FLOAT_OPERATIONS }
}

const INTEGERS: [FieldType; 3] =
    [create_integer_type("i8", 1), create_integer_type("i16", 2), create_integer_type("i32", 4)];
const FLOATS: [FieldType; 5] = [
    create_float_type("half", 2, 1 << 10),
    create_float_type("bfloat", 2, 1 << 7),
    create_float_type("float", 4, 1 << 23),
    create_float_type("<2 x half>", 4, 1 << 10 | 1 << 26),
    FieldType { operations: &[("xchg", 0)], ..create_float_type("half", 2, 1 << 10) },
];

/// Which types of field a target can compute with, beside integers.
#[derive(Clone, Copy)]
pub struct Types {
    pub floats: bool,
    pub pointer_size: u32,
}

/// One operation on one type, at one offset in the word.
struct Case {
    operation: &'static str,
    ty: FieldType,
    offset: u32,
    /// Whether the offset is a compile-time constant.
    is_offset_known: bool,
}

pub struct Operations(Vec<Case>);

impl Operations {
    pub fn new(word_size: u32, types: Types, llvm_major: u32) -> Operations {
        let pointer = FieldType {
            operations: POINTER_OPERATIONS,
            ..create_integer_type("ptr", types.pointer_size)
        };
        let floats = FLOATS.into_iter().filter(|_| types.floats);
        let all = INTEGERS.into_iter().chain(floats).chain([pointer]);
        let mut cases = Vec::new();
        for ty in all.filter(|ty| ty.size < word_size) {
            for &(operation, _) in ty.operations.iter().filter(|entry| entry.1 <= llvm_major) {
                for offset in (0..word_size).step_by(ty.size as usize) {
                    let case = |is_offset_known| Case { operation, ty, offset, is_offset_known };
                    cases.extend([case(false), case(true)]);
                }
            }
        }
        Operations(cases)
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Defines each function under a name that starts with `prefix`.
    pub fn format_functions(&self, prefix: &str) -> String {
        let distinct = self.0.iter().filter(|case| case.is_offset_known || case.offset == 0);
        distinct.map(|case| case.format_function(prefix)).collect()
    }

    /// The table, and the plain functions in it.
    pub fn format_table(&self) -> String {
        let mut text = self.format_functions("plain");
        let mut rows = Vec::new();
        for (index, case) in self.0.iter().enumerate() {
            let Case { ty, offset, .. } = case;
            let (widened, plain) = (case.format_symbol("widened"), case.format_symbol("plain"));
            let label = format!("{} (at {offset})", case.name());
            let passed_offset = if case.is_offset_known { 0 } else { *offset };
            let length = label.len() + 1;
            _ = writeln!(text, "@name{index} = constant [{length} x i8] c\"{label}\\00\"");
            if case.is_offset_known || *offset == 0 {
                _ = writeln!(text, "declare i64 {widened}(ptr, i32, i32)");
            }
            rows.push(format!(
                "%Case {{ptr @name{index}, ptr {widened}, ptr {plain}, \
                 i32 {}, i32 {offset}, i32 {passed_offset}, i32 {}}}",
                ty.size, ty.exponent_bits
            ));
        }
        let (count, rows) = (rows.len(), rows.join(",\n"));
        format!(
            "%Case = type {{ptr, ptr, ptr, i32, i32, i32, i32}}\n{text}\
             @case_count = constant i32 {count}\n@cases = constant [{count} x %Case] [{rows}]\n"
        )
    }
}

impl Case {
    fn name(&self) -> String {
        let position =
            if self.is_offset_known { format!("at {}", self.offset) } else { "anywhere".into() };
        format!("{} {} {position}", self.operation, self.ty.name)
    }

    fn format_symbol(&self, prefix: &str) -> String {
        let name = self.name().replace(|character: char| !character.is_alphanumeric(), "_");
        format!("@{prefix}_{name}")
    }

    fn format_function(&self, prefix: &str) -> String {
        let (ty, size, bits) = (self.ty.name, self.ty.size, self.ty.size * 8);
        let (alignment, offset) = if self.is_offset_known { (8, self.offset) } else { (size, 0) };
        let (to_value, to_bits) =
            if ty == "ptr" { ("inttoptr", "ptrtoint") } else { ("bitcast", "bitcast") };
        let update = |operation, operand| {
            format!(
                "%old = atomicrmw {operation} ptr %field, {ty} {operand} monotonic
                 %succeeded = or i1 false, false"
            )
        };
        let compare_exchange = |weak| {
            format!(
                "%pair = cmpxchg {weak} ptr %field, {ty} %operand, {ty} %new acq_rel acquire
                 %old = extractvalue {{{ty}, i1}} %pair, 0
                 %succeeded = extractvalue {{{ty}, i1}} %pair, 1"
            )
        };
        let operation = match self.operation {
            "strong" => compare_exchange(""),
            "weak" => compare_exchange("weak"),
            "clear" => update("xchg", "0"),
            "fill" => update("xchg", "-1"),
            operation => update(operation, "%operand"),
        };
        format!(
            "define i64 {symbol}(ptr align {alignment} %base, i32 %first, i32 %second) nounwind {{
               %field = getelementptr i8, ptr %base, i32 {offset}
               %operand.wide = zext i32 %first to i64
               %operand.bits = trunc i64 %operand.wide to i{bits}
               %operand = {to_value} i{bits} %operand.bits to {ty}
               %new.wide = zext i32 %second to i64
               %new.bits = trunc i64 %new.wide to i{bits}
               %new = {to_value} i{bits} %new.bits to {ty}
               {operation}
               %old.bits = {to_bits} {ty} %old to i{bits}
               %low = zext i{bits} %old.bits to i64
               %high = select i1 %succeeded, i64 u0x100000000, i64 0
               %result = or i64 %low, %high
               ret i64 %result
             }}\n",
            symbol = self.format_symbol(prefix)
        )
    }
}
