//! Builds one inline assembly statement that calls the runtime.

use crate::llvm::{Builder, Call, Type, Value};

pub struct Assembly<'a> {
    builder: &'a Builder,
    lines: Vec<String>,
    constraints: Vec<String>,
    outputs: Vec<Type>,
    inputs: Vec<Value>,
    clobbers: Vec<String>,
    pub aligns_stack: bool,
}

/// The value of a constant that fits in an instruction.
pub fn as_immediate(value: Value) -> Option<i32> {
    value.as_signed()?.try_into().ok()
}

impl Assembly<'_> {
    pub fn new(builder: &Builder) -> Assembly<'_> {
        let (lines, constraints, outputs, inputs, clobbers) = Default::default();
        Assembly { builder, lines, constraints, outputs, inputs, clobbers, aligns_stack: false }
    }

    pub fn add_line(&mut self, line: impl Into<String>) {
        self.lines.push(line.into());
    }

    /// Returns the operand's name. Outputs come before inputs.
    pub fn add_output(&mut self, constraint: &str, ty: Type) -> String {
        self.outputs.push(ty);
        self.add_constraint(constraint)
    }

    fn add_constraint(&mut self, constraint: &str) -> String {
        self.constraints.push(constraint.into());
        format!("${}", self.constraints.len() - 1)
    }

    /// Returns the operand's name.
    pub fn add_input(&mut self, constraint: &str, value: Value) -> String {
        self.inputs.push(value);
        self.add_constraint(constraint)
    }

    pub fn add_clobber(&mut self, name: &str) {
        self.clobbers.push(format!("~{{{name}}}"));
    }

    /// Comes before the inputs. Where it can, this takes the registers as unused outputs, which compile
    /// several times as fast as clobbers by name.
    pub fn clobber_vector_registers(&mut self) {
        let features = self.builder.block().function().attribute_value("target-features");
        if features.is_some_and(|it| it.contains("+sse2") && !it.contains("+avx512")) {
            for _ in 0..16 {
                self.add_output("=x", self.builder.module.int_type(64));
            }
        } else {
            (0..32).for_each(|index| self.add_clobber(&format!("xmm{index}")));
            (0..8).for_each(|index| self.add_clobber(&format!("k{index}")));
        }
    }

    /// Calls the weak function `name`, which overwrites the red zone.
    pub fn call(&mut self, name: &str) {
        self.builder.block().function().add_attribute("noredzone");
        self.add_line(format!(".weak {name}\n\tcall *{name}@GOTPCREL(%rip)"));
    }

    /// The function `name` pops `arguments` from the stack.
    pub fn push_and_call(&mut self, name: &str, arguments: &[Value]) {
        for &argument in arguments {
            if let Some(number) = as_immediate(argument) {
                self.add_line(format!("pushq $${number}"));
                continue;
            }
            // Adding the offset on the stack needs no scratch register.
            let module = self.builder.module;
            let parts = argument.ty().is_pointer().then(|| argument.strip_constant_offsets(module));
            let parts = parts.filter(|it| i32::try_from(it.1).is_ok());
            let (base, offset) = parts.unwrap_or((argument, 0));
            let base = self.add_input("r", base);
            self.add_line(format!("pushq {base}"));
            if offset != 0 {
                self.add_line(format!("addq $${offset}, (%rsp)"));
            }
        }
        self.call(name);
    }

    /// The statement also changes the flags and memory.
    pub fn build(mut self) -> Call {
        ["flags", "memory"].into_iter().for_each(|name| self.add_clobber(name));
        let result = match self.outputs[..] {
            [] => self.builder.module.void_type(),
            [only] => only,
            _ => self.builder.module.struct_type(&self.outputs),
        };
        let code = self.lines.join("\n\t");
        let constraints = [self.constraints, self.clobbers].concat().join(",");
        self.builder
            .build_asm_aligning(result, &code, &constraints, &self.inputs, self.aligns_stack)
            .add_attribute("nounwind")
    }
}
