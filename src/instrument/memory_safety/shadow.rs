//! The inline code that reads tags and shadow cells. `prustsan_abi::shadow` explains the encoding.

use prustsan_abi::shadow::{MAX_EXTENT, SCALE};

use super::Emitter;
use crate::access::{Access, ByteRange};
use crate::llvm::IntPredicate::UGT;
use crate::llvm::{Builder, Call, Instruction, Opcode, Type, Value};
use prustsan_abi::entry;

use crate::plan::objects::strip_offsets;
use crate::target::{Parameters, Tag};

/// The result of one shadow load, which describes the bytes from an address on.
#[derive(Clone, Copy)]
pub struct Probe {
    /// The shortfall, if the tag is right.
    cell: Value,
    address: Value,
    granule: u64,
    /// The furthest that the address may be into its granule.
    pub slack: u64,
    pub tag: Option<Tag>,
}

impl Tag {
    /// Untags a pointer that has this tag.
    pub fn untag_pointer(&self, builder: &Builder, pointer: Value) -> Value {
        if self.bits.as_unsigned() == Some(0) {
            return pointer;
        }
        let untagged = builder.build_sub(builder.build_address(pointer), self.bits);
        builder.build_cast(untagged, pointer.ty())
    }
}

impl Probe {
    /// `MAX_EXTENT` minus the number of addressable bytes, or more than `MAX_EXTENT`.
    pub fn build_shortfall(&self, builder: &Builder) -> Value {
        if self.slack == 0 {
            return self.cell;
        }
        let low_bits =
            builder.build_resize(self.address, self.cell.ty().bit_width().expect("an integer"));
        builder.build_add(self.cell, builder.build_and(low_bits, self.granule - 1))
    }

    /// A probe whose offset is added once and for all.
    pub fn make_exact(self, builder: &Builder) -> Probe {
        Probe { cell: self.build_shortfall(builder), slack: 0, ..self }
    }

    /// An `i1`: whether one of the first `size` bytes is poisoned, or beyond the cell's reach.
    pub fn build_exact_test(&self, builder: &Builder, size: u64) -> Value {
        self.make_exact(builder).build_coarse_test(builder, size)
    }

    /// An `i1`: whether no byte of the granule is addressable under the pointer's tag.
    pub fn build_poison_test(&self, builder: &Builder) -> Value {
        builder.build_icmp(UGT, self.cell, MAX_EXTENT - 1)
    }

    /// True whenever the exact test is, and also near the end of an object.
    pub fn build_coarse_test(&self, builder: &Builder, size: u64) -> Value {
        let (cell, limit) = self.get_coarse_operands(size);
        builder.build_icmp(UGT, cell, limit)
    }

    /// The coarse test is true if the first exceeds the second.
    pub fn get_coarse_operands(&self, size: u64) -> (Value, u64) {
        (self.cell, MAX_EXTENT - size - self.slack)
    }
}

impl Emitter {
    pub(super) fn cell_type(self) -> Type {
        self.module.int_type(self.geometry.cell_bytes() as u32 * 8)
    }

    /// Where the cell for an untagged address is.
    pub(super) fn build_cell_pointer(self, builder: &Builder, address: Value) -> Value {
        let granule = builder.build_lshr(address, u64::from(self.geometry.granule.ilog2()));
        let offset = builder.build_mul(granule, self.geometry.cell_bytes());
        let address = builder.build_add(offset, self.target.parameters().shadow_offset);
        builder.build_cast(address, self.module.ptr_type())
    }

    /// The tag of `pointer`, which may be invalid. `None` in address mode.
    pub(super) fn load_tag(self, builder: &Builder, pointer: Value) -> Option<Tag> {
        self.geometry.is_tagged().then(|| match pointer.as_variable() {
            Some(_) => Tag { bits: self.module.const_i64(0), cell: self.cell_type().const_zero() },
            None => self.target.build_tag(builder, pointer),
        })
    }

    pub(super) fn untag_pointer(self, builder: &Builder, pointer: Value) -> Value {
        self.load_tag(builder, pointer).map_or(pointer, |tag| tag.untag_pointer(builder, pointer))
    }

    /// Probes an untagged pointer that is about to be used, or the base of one.
    pub(super) fn build_untagged_probe(
        self,
        builder: &Builder,
        pointer: Value,
        tag: Option<Tag>,
    ) -> Probe {
        let address = builder.build_address(pointer);
        let load = builder.build_load(self.cell_type(), self.build_cell_pointer(builder, address));
        let cell = load.set_metadata("nosanitize", &[]).value();
        let cell = tag.map_or(cell, |tag| builder.build_xor(cell, tag.cell));
        let granule = self.geometry.granule;
        let slack = granule.saturating_sub(self.find_proven_alignment(pointer));
        Probe { cell, address, granule, slack, tag }
    }

    /// The alignment of `pointer`, if this module or libc placed its object. For any other, such as `this`,
    /// an `align` attribute is only a claim, which a cast of a byte pointer breaks.
    fn find_proven_alignment(self, pointer: Value) -> u64 {
        let root = strip_offsets(pointer);
        let allocator = root.as_call().and_then(Call::callee);
        let is_placed = root.has_opcode(Opcode::Alloca)
            || root.as_variable().is_some_and(|it| !it.is_declaration())
            || allocator
                .is_some_and(|it| it.is_declaration() && it.is_system_function(self.module));
        if is_placed { pointer.known_alignment(self.module) } else { 1 }
    }

    pub(super) fn build_probe(self, builder: &Builder, pointer: Value) -> Probe {
        let tag = self.load_tag(builder, pointer);
        let untagged = tag.map_or(pointer, |tag| tag.untag_pointer(builder, pointer));
        self.build_untagged_probe(builder, untagged, tag)
    }

    /// Probes a pointer that may be invalid because the program never dereferences it.
    pub(super) fn build_speculative_probe(self, builder: &Builder, pointer: Value) -> Probe {
        let Parameters { address_mask, shadow_offset, .. } = *self.target.parameters();
        let address =
            builder.build_and(builder.build_freeze(builder.build_address(pointer)), address_mask);
        let into_shadow = builder.build_sub(address, shadow_offset);
        let has_cell = builder.build_icmp(UGT, into_shadow, address_mask >> SCALE);
        let address = builder.build_select(has_cell, address, self.module.const_i64(shadow_offset));
        self.build_probe(builder, builder.build_cast(address, pointer.ty()))
    }

    /// An `i64` from the runtime: 1 if all `size` bytes at `pointer` are addressable, else 0.
    pub(super) fn build_is_clear(self, builder: &Builder, pointer: Value, size: Value) -> Value {
        builder.call_cold(self.module.int_type(64), entry::IS_CLEAR, &[pointer, size])
    }

    /// An `entry::Access` for an `i64` size.
    pub(super) fn encode_access(self, builder: &Builder, size: Value, is_write: bool) -> Value {
        let flags = entry::Access::new(0, is_write, self.settings.recover).0;
        let size = builder.build_mul(size, 1 << entry::Access::SIZE_SHIFT);
        builder.build_add(size, flags)
    }

    /// Calls the runtime, which reports `range` if it is poisoned. Unoptimized, returns the untagged pointer.
    pub(super) fn emit_runtime_check(
        self,
        builder: &Builder,
        range: ByteRange,
        is_write: bool,
    ) -> Option<Value> {
        // Unoptimized code keeps nothing in registers, and compiles much faster without assembly.
        let arguments = [range.pointer, self.encode_access(builder, range.size, is_write)];
        if self.settings.optimize {
            builder.call_cold(self.module.void_type(), entry::CHECK_PUSHED, &arguments);
            return None;
        }
        Some(builder.call_runtime_for(self.module.ptr_type(), entry::CHECK, &arguments))
    }

    /// Points an access at the untagged pointer that `make` computes just before it.
    pub(super) fn untag_operand(self, access: &Access, make: impl FnOnce(&Builder) -> Value) {
        if self.has_aliases() && (!may_become_library_call(access) || self.force_inline(access)) {
            access
                .instruction
                .set_operand(access.operand, make(&self.builder_before(access.instruction)));
        }
    }

    /// Adds a prefetch of the shadow cell, which a check will soon load.
    pub(super) fn prefetch_shadow(self, prefetch: Call) {
        let builder = self.builder_before(*prefetch);
        let untagged = self.untag_pointer(&builder, builder.build_freeze(prefetch.operand(0)));
        let cell = self.build_cell_pointer(&builder, builder.build_address(untagged));
        let arguments = [cell, self.module.const_i32(0), prefetch.operand(2), prefetch.operand(3)];
        builder.build_call(prefetch.callee().expect("the callee is an intrinsic"), &arguments);
        if self.has_aliases() {
            prefetch.set_operand(0, untagged);
        }
    }
}

/// Whether the code generator may pass the pointer of `access` to a function, which may check the
/// tag or, in libatomic, choose a lock by it.
fn may_become_library_call(access: &Access) -> bool {
    let instruction = access.instruction;
    let is_lock_free = access.fixed_size().is_some_and(|size| size <= access.alignment.min(8));
    // `llvm.modf`, `llvm.frexp` and `llvm.sincos` become calls that store their own results.
    let is_result_field = |it: Instruction| it.operand(0).calls_intrinsic("llvm.");
    let stores_intrinsic_result = instruction.opcode() == Opcode::Store
        && instruction.operand(0).as_opcode(Opcode::ExtractValue).is_some_and(is_result_field);
    access.is_mem_intrinsic()
        || stores_intrinsic_result
        || instruction.ordering().is_some() && !is_lock_free
}
