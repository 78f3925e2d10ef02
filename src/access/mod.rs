//! One description of an instruction's memory operands, for every mode.

mod intrinsics;
mod lanes;

pub use lanes::{ByteRange, Lanes, find_used_lanes};

use crate::llvm::{Builder, Call, Instruction, Module, Opcode, Type, Value};

/// One memory operand of an instruction.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub instruction: Instruction,
    /// Which operand is the pointer, or the vector of pointers.
    pub operand: u32,
    pub extent: Extent,
    /// What the IR claims. Real programs break such claims.
    pub alignment: u64,
    /// Also true for an operation that both reads and writes.
    pub is_write: bool,
}

/// The bytes that an access reads or writes.
#[derive(Clone, Copy, Debug)]
pub enum Extent {
    /// This many from the pointer, and at least one.
    Fixed(u64),
    /// The length is the value of `operand`, which may be zero.
    Counted { operand: u32 },
    /// One element from the pointer for each enabled lane: an expanding load or compressing store.
    Packed(Lanes),
    /// One element for each enabled lane, each at its own address.
    Lanes(Lanes),
}

impl Access {
    pub fn pointer(&self) -> Value {
        self.instruction.operand(self.operand)
    }

    /// Tells this access from all others.
    pub fn key(&self) -> (Instruction, u32) {
        (self.instruction, self.operand)
    }

    pub fn fixed_size(&self) -> Option<u64> {
        match self.extent {
            Extent::Fixed(size) => Some(size),
            _ => None,
        }
    }

    /// Whether this is an operand of memcpy, memmove or memset.
    pub fn is_mem_intrinsic(&self) -> bool {
        self.instruction.as_call().and_then(MemIntrinsic::from_call).is_some()
    }

    /// Emits the code that computes the byte ranges of the access.
    pub fn build_ranges(&self, builder: &Builder) -> Vec<ByteRange> {
        let module = builder.module;
        let size = match self.extent {
            Extent::Fixed(size) => module.const_i64(size),
            Extent::Counted { operand } => {
                builder.build_resize(self.instruction.operand(operand), 64)
            }
            Extent::Packed(lanes) => {
                builder.build_mul(lanes.build_enabled_count(builder, self), lanes.size)
            }
            Extent::Lanes(lanes) => return lanes.build_ranges(builder, self),
        };
        vec![ByteRange { pointer: self.pointer(), size, enabled: None }]
    }
}

/// The intrinsics for libc's memory functions. The operands are destination, source or value,
/// and length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemIntrinsic {
    Copy,
    Move,
    Set,
}

impl MemIntrinsic {
    pub fn from_call(call: Call) -> Option<MemIntrinsic> {
        MemIntrinsic::from_intrinsic_name(&call.intrinsic_name()?)
    }

    /// The operation that this is, if a function of the runtime could do it instead.
    pub fn from_replaceable_call(instruction: Instruction) -> Option<(Call, MemIntrinsic)> {
        let call = instruction.as_call()?;
        let bulk = MemIntrinsic::from_call(call)?;
        let mut pointers = if bulk == MemIntrinsic::Set { 0..1 } else { 0..2 };
        pointers.all(|it| call.operand(it).ty().address_space() == Some(0)).then_some((call, bulk))
    }

    fn from_intrinsic_name(intrinsic: &str) -> Option<MemIntrinsic> {
        match intrinsic.split('.').nth(1)? {
            "memcpy" => Some(MemIntrinsic::Copy),
            "memmove" => Some(MemIntrinsic::Move),
            "memset" => Some(MemIntrinsic::Set),
            _ => None,
        }
    }
}

/// The memory operands of an instruction, reads first. Left out are those of other address spaces,
/// empty ones, and those that another sanitizer added.
pub fn find_accesses(module: Module, instruction: Instruction) -> Vec<Access> {
    let mut finder = Finder { module, instruction, found: Vec::new() };
    match instruction.opcode() {
        Opcode::Load => finder.add_load_or_store(0, instruction.ty(), false),
        Opcode::Store => finder.add_load_or_store(1, instruction.operand(0).ty(), true),
        Opcode::AtomicRMW | Opcode::AtomicCmpXchg => {
            finder.add_load_or_store(0, instruction.operand(1).ty(), true)
        }
        Opcode::Call | Opcode::Invoke => {
            finder.add_call_operands(instruction.as_call().expect("the opcode is a call"))
        }
        _ => {}
    }
    if !finder.found.is_empty() && instruction.has_metadata("nosanitize") {
        finder.found.clear();
    }
    finder.found
}

struct Finder {
    module: Module,
    instruction: Instruction,
    found: Vec<Access>,
}

impl Finder {
    fn add_access(&mut self, operand: u32, extent: Extent, alignment: u64, is_write: bool) {
        let instruction = self.instruction;
        let is_empty = matches!(extent, Extent::Fixed(0));
        if !is_empty && instruction.operand(operand).ty().address_space() == Some(0) {
            self.found.push(Access { instruction, operand, extent, alignment, is_write });
        }
    }

    fn has_fixed_size(&self, ty: Type) -> bool {
        if ty.is_scalable() {
            self.module.emit_error(Some(self.instruction), "scalable vectors are not supported");
        }
        !ty.is_scalable()
    }

    fn add_load_or_store(&mut self, operand: u32, ty: Type, is_write: bool) {
        if self.has_fixed_size(ty) {
            let extent = Extent::Fixed(self.module.store_size(ty));
            self.add_access(operand, extent, self.instruction.alignment(), is_write);
        }
    }

    fn add_call_operands(&mut self, call: Call) {
        if let Some(name) = call.intrinsic_name() {
            return self.add_intrinsic_operands(call, &name);
        }
        for index in 0..call.argument_count() {
            if let Some(ty) = call.byval_type(index) {
                let extent = Extent::Fixed(self.module.allocation_size(ty));
                self.add_access(index, extent, call.argument_alignment(index), false);
            }
        }
    }
}
