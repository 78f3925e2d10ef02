//! x86-64 Linux.

mod assembly;

use std::mem::offset_of;

use prustsan_abi::{entry, shadow, tag, thread};

use super::Addressing::{Consecutive, Indexed};
use super::{FixedOperand, Parameters, Tag, Target, VectorOperands};
use crate::llvm::{Builder, Call, Convention, Type, Value};
use assembly::{Assembly, as_immediate};

pub struct X86_64;

impl Target for X86_64 {
    fn parameters(&self) -> &'static Parameters {
        &Parameters {
            architecture: "x86_64",
            va_list_size: 24,
            address_mask: (1 << 47) - 1,
            shadow_offset: shadow::OFFSET,
            get_thread_shadow_offset: thread::get_shadow_offset,
            thread_address_mask: thread::ADDRESS_MASK,
            tag_shift: tag::SHIFT as u64,
            tags_are_aliases: true,
            overlap_size_shift: entry::OVERLAP_SIZE_SHIFT,
            preserving_convention: Convention::PreserveMost,
            write_system_call: 1,
            exit_group_system_call: 231,
            stack_pointer_names: &["rsp"],
            control_transfer_mnemonics: &[
                "call", "callq", "jmp", "jmpq", "ret", "retq", "syscall", "int",
            ],
        }
    }

    fn get_fixed_operands(&self, name: &[&str]) -> &'static [FixedOperand] {
        match name {
            ["x86", "sse3", "ldu", "dq"] => &[(0, 16, false)],
            ["x86", "avx", "ldu", "dq", "256"] => &[(0, 32, false)],
            ["x86", "sse", "ldmxcsr"] => &[(0, 4, false)],
            ["x86", "sse", "stmxcsr"] | ["x86", "directstore32"] => &[(0, 4, true)],
            ["x86", "mmx", "movnt", "dq"] | ["x86", "directstore64"] => &[(0, 8, true)],
            ["x86", "movdir64b"] => &[(1, 64, false), (0, 64, true)],
            _ => &[],
        }
    }

    fn get_vector_operands(&self, name: &[&str], last: u32) -> Option<VectorOperands> {
        let (load, store) = (VectorOperands::load, VectorOperands::store);
        Some(match name.strip_prefix(&["x86"])? {
            ["avx" | "avx2", "maskload", ..] => load(0, 1, Consecutive),
            ["avx" | "avx2", "maskstore", ..] => store(0, 2, 1, Consecutive),
            ["sse2", "maskmov", "dqu"] => store(2, 0, 1, Consecutive),
            ["mmx", "maskmovq"] => VectorOperands {
                lane_count: Some(8),
                lane_size: Some(1),
                ..store(2, 0, 1, Consecutive)
            },
            // `widths` ends in the letter of the width to which the store truncates.
            ["avx512", "mask", operation, widths, "mem", ..] if operation.starts_with("pmov") => {
                let size = if widths.ends_with('b') {
                    1
                } else if widths.ends_with('w') {
                    2
                } else {
                    4
                };
                VectorOperands { lane_size: Some(size), ..store(0, 1, 2, Consecutive) }
            }
            ["avx2" | "avx512", "mask", operation, ..] | ["avx2" | "avx512", operation, ..] => {
                let is_form_of =
                    |prefix| operation.strip_prefix(prefix).is_some_and(|it| !it.starts_with("pf"));
                match (last, is_form_of("gather"), is_form_of("scatter")) {
                    (4, true, _) => load(1, 3, Indexed { indices: 2, scale: 4 }),
                    (4, _, true) => store(0, 3, 1, Indexed { indices: 2, scale: 4 }),
                    _ => return None,
                }
            }
            _ => return None,
        })
    }

    /// Only addresses in the aliases have a tag, so it is read from two constant tables.
    fn build_tag(&self, builder: &Builder, pointer: Value) -> Tag {
        let module = builder.module;
        let index = builder.build_lshr(builder.build_address(pointer), u64::from(tag::SHIFT));
        let load_entry = |table: u64, size: u64| {
            let address = builder.build_add(builder.build_mul(index, size), table);
            let pointer = builder.build_cast(address, module.ptr_type());
            let entry = builder.build_load(module.int_type(size as u32 * 8), pointer);
            entry.set_metadata("nosanitize", &[]).set_metadata("invariant.load", &[]).value()
        };
        Tag { bits: load_entry(tag::UNTAG_TABLE, 8), cell: load_entry(tag::CELL_TABLE, 2) }
    }

    fn build_cold_call(
        &self,
        builder: &Builder,
        result: Type,
        name: &str,
        arguments: &[Value],
    ) -> Call {
        let mut assembly = Assembly::new(builder);
        if !result.is_void() {
            assembly.add_output("={ax}", result);
        }
        assembly.push_and_call(name, arguments);
        assembly.build()
    }

    fn build_cold_call_if_above(
        &self,
        builder: &Builder,
        value: Value,
        limit: i32,
        name: &str,
        arguments: &[Value],
    ) {
        let mut assembly = Assembly::new(builder);
        let value = assembly.add_input("r", value);
        assembly.add_line(format!("cmp $${limit}, {value}; jbe 1f"));
        assembly.push_and_call(name, arguments);
        assembly.add_line("1:");
        assembly.build();
    }

    fn build_head_test(
        &self,
        builder: &Builder,
        shadow_offset: u64,
        pointer: Value,
        mask: Value,
        name: &str,
    ) {
        let mut assembly = Assembly::new(builder);
        assembly.aligns_stack = true;
        let scratch = assembly.add_output("=&r", mask.ty());
        assembly.clobber_vector_registers();
        assembly.add_clobber("r11");
        assembly.add_input("{di}", pointer);
        let mask = match as_immediate(mask) {
            Some(number) => format!("$${number}"),
            None => assembly.add_input("r", mask),
        };
        let (state, stamp) = (thread::LOCAL, offset_of!(thread::ThreadState, stamp));
        assembly.add_line(format!("movabsq $${}, %r11; andq %rdi, %r11", thread::ADDRESS_MASK));
        let displacement = i32::try_from(shadow_offset).unwrap_or_else(|_| {
            assembly
                .add_line(format!("movabsq $${shadow_offset}, {scratch}; addq {scratch}, %r11"));
            0
        });
        assembly.add_line(format!(".weak {state}; movq {state}@GOTTPOFF(%rip), {scratch}"));
        assembly.add_line(format!("movq {displacement}(%r11), %r11"));
        assembly.add_line(format!("xorq %fs:{stamp}({scratch}), %r11; testq {mask}, %r11; jz 1f"));
        assembly.call(name);
        assembly.add_line("1:");
        assembly.build();
    }

    fn build_system_call(&self, builder: &Builder, number: u64, arguments: [Value; 3]) {
        let constraints = "={ax},{ax},{di},{si},{dx},~{rcx},~{r11},~{memory}";
        let arguments = [&[builder.module.const_i64(number)][..], &arguments].concat();
        builder.build_asm(builder.module.int_type(64), "syscall", constraints, &arguments);
    }
}
