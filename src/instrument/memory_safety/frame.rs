//! Moves a function's exposed locals into one frame. `prustsan_abi::frame` gives the protocol.

use std::mem::offset_of;

use prustsan_abi::frame::{self, FrameDescriptor, FrameHeader};
use prustsan_abi::shadow::Poison;

use rustc_hash::FxHashMap;

use super::Emitter;
use super::allocas::{ExposedLocals, find_body_start, find_lifetime_markers};
use super::frame_shadow::FrameSlot;
use super::frame_slots::Slots;
use super::layout::{FrameLayout, ShadowRun, SlotRequest};
use crate::access::Access;
use crate::instrument::linking::build_thread_local_address;
use crate::llvm::IntPredicate::{EQ, NE};
use crate::llvm::{Builder, Function, Instruction, Likelihood, Linkage, Opcode, Value};
use crate::plan::exposure::as_lifetime_marker;
use crate::plan::objects::{get_static_size, strip_offsets};
use prustsan_abi::entry;

/// A local in its frame.
struct Local {
    alloca: Instruction,
    offset: u64,
    size: u64,
    /// The markers that change its shadow, each with whether it starts the scope.
    markers: Vec<(Instruction, bool)>,
    starts_alive: bool,
}

/// The values that the prologue computes.
#[derive(Clone, Copy)]
pub struct Frame {
    pub start: Value,
    /// The storage on the real stack, which is `start` unless the frame is on the fake stack.
    fallback: Value,
    pub has_fake_stack: bool,
    shadow: Value,
    /// In hwaddress mode, the tag of `start`, placed as in a cell.
    pub own_tag: Option<Value>,
}

impl Emitter {
    pub(super) fn build_frame(
        self,
        function: Function,
        exposed: &ExposedLocals,
        exits: &[Instruction],
        unchecked: &[Access],
    ) {
        let size_of = |alloca| get_static_size(self.module, alloca).expect("the alloca is static");
        let request =
            |&it: &Instruction| SlotRequest { size: size_of(it), alignment: it.alignment() };
        let layout = FrameLayout::new(&Vec::from_iter(exposed.fixed.iter().map(request)));
        let returns_twice = has_returns_twice_call(function);
        let slot = |&(index, offset): &(usize, u64)| {
            let alloca = exposed.fixed[index];
            self.plan_local(alloca, offset, size_of(alloca), returns_twice)
        };
        let locals: Vec<Local> = layout.slots.iter().map(slot).collect();
        // The code generator puts off working out each tag, and may then do it within a spill slot.
        // After a `setjmp`, that would happen twice.
        let keeps_tags = !self.geometry.is_tagged() || !returns_twice;
        let needs_fake_stack =
            exposed.may_outlive_call && self.settings.use_after_return && keeps_tags;
        let fits_fake_stack = needs_fake_stack && layout.alignment <= frame::MAX_ALIGNMENT;
        let class = frame::class_for(layout.size).filter(|_| fits_fake_stack);

        let body = find_body_start(self.module, function);
        let builder = self.builder_before(body);
        builder.clear_debug_location();
        let anchor = builder.build_alloca(self.module.ptr_type(), self.module.const_i64(1), 8);
        let descriptor = self.build_frame_descriptor(function, &locals, layout.size);
        let frame = self.allocate_frame(&builder, &layout, class, body);
        // Volatile keeps the order that a signal handler relies on, and stores that look dead.
        builder.build_store(frame.start, anchor.value(), 8).set_volatile(true);
        self.store_field(&builder, frame.start, offset_of!(FrameHeader, owner), anchor.value());
        self.store_field(&builder, frame.start, offset_of!(FrameHeader, layout), descriptor);
        let slots = self.assign_slots(&builder, &frame, locals.iter().map(|it| it.offset));
        self.write_initial_shadow(&builder, &locals, &slots, layout.size);
        // `body` may be a lifetime marker, which is about to be erased.
        let body_start = builder.build_freeze(self.module.const_i64(0));
        let body_start = body_start.as_instruction().expect("`freeze` is not folded");

        if slots.has_tags() {
            self.untag_direct_accesses(&frame, &locals, unchecked);
        }
        for (index, local) in locals.iter().enumerate() {
            for &(marker, is_start) in &local.markers {
                let builder = self.builder_before(marker);
                let slot = slots.build_slot(&builder, index);
                let (run, extra) = (local.shadow_run(is_start), slot.extra.filter(|_| is_start));
                let slot = FrameSlot { extra, ..slot };
                self.write_shadow(&builder, slot, &[run]);
            }
            find_lifetime_markers(local.alloca).into_iter().for_each(|(marker, _)| marker.erase());
            local.alloca.relocate_debug_info(anchor, local.offset);
            self.move_local(local.alloca, &slots, index, body_start);
        }
        body_start.erase();
        exits
            .iter()
            .for_each(|&exit| self.release_frame(&self.builder_before(exit), &frame, layout.size));
    }

    /// Computes the local's address at each use, so that no register or spill has to hold it.
    fn move_local(self, alloca: Instruction, slots: &Slots, index: usize, body_start: Instruction) {
        let pointer = |before| {
            let builder = self.builder_before(before);
            let slot = slots.build_slot(&builder, index);
            builder.build_offset(slot.frame, slot.offset as i64)
        };
        let users: Vec<Instruction> = alloca.user_instructions().collect();
        for user in users.into_iter().filter(|user| user.opcode() != Opcode::Phi) {
            for operand in user.find_operand(alloca.value()) {
                user.set_operand(operand, pointer(user));
            }
        }
        alloca.replace_all_uses_with(pointer(body_start));
        alloca.erase();
    }

    /// Leaves out the markers that nothing could notice: a start before which the local's address
    /// is unknown, and an end just before the epilogue.
    fn plan_local(self, alloca: Instruction, offset: u64, size: u64, returns_twice: bool) -> Local {
        let mut markers = find_lifetime_markers(alloca);
        let is_start = |&(_, is_start): &(Instruction, bool)| is_start;
        if !self.settings.use_after_scope || !markers.iter().any(is_start) {
            markers.clear();
        }
        let users = || alloca.user_instructions();
        let is_first_use = |&(marker, is_start): &(Instruction, bool)| {
            let precedes =
                |user: Instruction| user.block() == alloca.block() && user.comes_before(marker);
            is_start && marker.block() == alloca.block() && !users().any(precedes)
        };
        // The prologue replaces that marker, unless `longjmp` can run the entry block again.
        let first = markers.iter().position(is_first_use).filter(|_| !returns_twice);
        let first = first.map(|first| markers.remove(first));
        let starts_alive = first.is_some() || markers.is_empty();
        markers.retain(|&(marker, is_start)| is_start || !is_before_return(marker));
        Local { alloca, offset, size, markers, starts_alive }
    }

    fn allocate_frame(
        self,
        builder: &Builder,
        layout: &FrameLayout,
        class: Option<usize>,
        body: Instruction,
    ) -> Frame {
        let storage_type = self.module.int_type(8).array_type(layout.size);
        let fallback =
            builder.build_alloca(storage_type, self.module.const_i64(1), layout.alignment).value();
        let start = class
            .map_or(fallback, |class| self.allocate_fake_frame(builder, class, fallback, body));
        let tag = self.load_tag(builder, start);
        let untagged = tag.map_or(start, |tag| tag.untag_pointer(builder, start));
        let shadow = self.build_cell_pointer(builder, builder.build_address(untagged));
        let own_tag = tag.map(|tag| tag.cell);
        Frame { start, fallback, has_fake_stack: class.is_some(), shadow, own_tag }
    }

    fn allocate_fake_frame(
        self,
        builder: &Builder,
        class: usize,
        fallback: Value,
        body: Instruction,
    ) -> Value {
        let (module, pointer) = (self.module, self.module.ptr_type());
        let ty = pointer.array_type(frame::CLASSES as u64);
        let cursors = build_thread_local_address(builder, frame::CURSORS, ty);
        let cursor = builder.build_offset(cursors, (class * size_of::<usize>()) as i64);
        let next = builder.build_load(pointer, cursor).value();
        let owner = builder
            .build_load(pointer, builder.build_offset(next, offset_of!(FrameHeader, owner) as i64));
        owner.set_volatile(true);
        let is_taken = builder.build_icmp(NE, owner.value(), pointer.const_zero());

        let cold_exit = builder.begin_if(is_taken, Likelihood::Rare, body);
        let disabled = builder.block();
        let owner = builder.build_address(owner.value());
        let is_enabled = builder.build_icmp(NE, owner, frame::DISABLED_OWNER as u64);
        builder.begin_if(is_enabled, Likelihood::Rare, cold_exit);
        let enabled = builder.block();
        let arguments = [class as u64, 0].map(|it| module.const_i64(it));
        let found = builder.call_cold(pointer, entry::ALLOCATE_FRAME, &arguments);
        let is_full = builder.build_icmp(EQ, found, pointer.const_zero());
        let found = builder.build_select(is_full, fallback, found);
        builder.position_before(cold_exit);
        let found = builder.build_phi(&[(fallback, disabled), (found, enabled)]).value();
        let cold = cold_exit.block();

        // The runtime has moved the cursor itself, so only the common path does.
        let common = body.block();
        let joined = body.split_block();
        cold.replace_successor(common, joined);
        builder.position_before(common.terminator());
        builder.clear_debug_location();
        let size = frame::class_size(class) as i64;
        builder.build_store(builder.build_offset(next, size), cursor, 8);
        // Address mode's fake stack exceeds the cache, and each allocation loads its frame's owner.
        if !self.geometry.is_tagged() {
            let [read, nearest, data] = [0, 3, 1].map(|it| module.const_i32(it));
            let ahead = builder.build_offset(next, 2 * size);
            builder.build_intrinsic("llvm.prefetch", &[pointer], &[ahead, read, nearest, data]);
        }
        builder.position_before(body);
        builder.clear_debug_location();
        builder.build_phi(&[(next, common), (found, cold)]).value()
    }

    fn store_field(self, builder: &Builder, frame: Value, offset: usize, value: Value) {
        let field = builder.build_offset(frame, offset as i64);
        builder.build_store(value, field, 8).set_volatile(true);
    }

    fn write_initial_shadow(self, builder: &Builder, locals: &[Local], slots: &Slots, size: u64) {
        let redzone = |size| ShadowRun::poisoned(size, Poison::StackRedzone);
        let mut slot = FrameSlot { offset: 0, ..slots.build_slot(builder, 0) };
        let mut runs = vec![redzone(locals[0].offset)];
        for (index, local) in locals.iter().enumerate() {
            let next = locals.get(index + 1).map_or(size, |next| next.offset);
            let end = (local.offset + local.size).next_multiple_of(self.geometry.granule);
            // Runs under one tag share their stores.
            if local.starts_alive && slots.has_tags() && index > 0 {
                self.write_shadow(builder, slot, &std::mem::take(&mut runs));
                slot = slots.build_slot(builder, index);
            }
            runs.extend([local.shadow_run(local.starts_alive), redzone(next - end)]);
        }
        self.write_shadow(builder, slot, &runs);
    }

    /// Points unchecked accesses to tagged locals at the frame itself.
    fn untag_direct_accesses(self, frame: &Frame, locals: &[Local], unchecked: &[Access]) {
        let offsets: FxHashMap<Value, u64> =
            locals.iter().map(|it| (it.alloca.value(), it.offset)).collect();
        for access in unchecked {
            let (pointer, root) = (access.pointer(), strip_offsets(access.pointer()));
            if let Some(&offset) = offsets.get(&root) {
                self.untag_operand(access, |builder| {
                    let within = match pointer.strip_constant_offsets(self.module) {
                        (base, within) if base == root => self.module.const_i64(within as u64),
                        _ => builder.build_distance(pointer, root),
                    };
                    builder.build_ptr_add(frame.start, builder.build_add(within, offset))
                });
            }
        }
    }

    fn release_frame(self, builder: &Builder, frame: &Frame, size: u64) {
        let mut cell = frame.own_tag;
        if frame.has_fake_stack {
            let after_return = self.cell_type().const_int(Poison::AfterReturn as u64);
            let clear = cell.unwrap_or(self.cell_type().const_zero());
            cell = Some(builder.build_select(frame.build_is_fake(builder), after_return, clear));
        }
        self.write_shadow(builder, frame.get_slot(0, cell), &[ShadowRun::Filled(size, 0)]);
        builder.build_signal_fence();
        self.store_field(
            builder,
            frame.start,
            offset_of!(FrameHeader, owner),
            self.module.const_null(),
        );
    }

    /// A `FrameDescriptor` and its `Local`s.
    fn build_frame_descriptor(self, function: Function, locals: &[Local], size: u64) -> Value {
        let (module, int, word) = (self.module, self.module.int_type(32), self.module.int_type(64));
        let local_type = module.struct_type(&[word, word, int, int]);
        let locals_type = local_type.array_type(locals.len() as u64);
        let ty = module.struct_type(&[int, int, word, module.ptr_type(), locals_type]);
        let descriptor = module.add_variable("prustsan.frame", ty, Linkage::Private);
        let describe = |(index, local): (usize, &Local)| {
            let (name, line) = local.alloca.source_variable();
            let field = size_of::<FrameDescriptor>()
                + index * size_of::<frame::Local>()
                + offset_of!(frame::Local, name);
            let name = module.const_relative_pointer(descriptor, field, module.add_string(&name));
            let [offset, size] = [local.offset, local.size].map(|it| word.const_int(it));
            module.const_struct(&[offset, size, name, int.const_int(line.into())])
        };
        let described: Vec<Value> = locals.iter().enumerate().map(describe).collect();
        let [magic, count] =
            [frame::LAYOUT_MAGIC.into(), locals.len() as u64].map(|it| int.const_int(it));
        let (size, locals) = (word.const_int(size), local_type.const_array(&described));
        descriptor.set_initializer(module.const_struct(&[
            magic,
            count,
            size,
            function.value(),
            locals,
        ]));
        descriptor.set_read_only(true);
        descriptor.set_alignment(align_of::<FrameDescriptor>() as u64);
        // A local function is gone if the linker discards its comdat.
        if function.has_local_linkage() {
            descriptor.join_comdat_of(*function);
        }
        descriptor.value()
    }
}

impl Local {
    fn shadow_run(&self, is_alive: bool) -> ShadowRun {
        let poisoned = ShadowRun::poisoned(self.size, Poison::AfterScope);
        if is_alive { ShadowRun::Object(self.size) } else { poisoned }
    }
}

impl Frame {
    pub fn get_slot(&self, offset: u64, extra: Option<Value>) -> FrameSlot {
        FrameSlot { frame: self.start, shadow: self.shadow, offset, extra }
    }

    pub fn build_is_fake(&self, builder: &Builder) -> Value {
        builder.build_icmp(NE, self.start, self.fallback)
    }
}

fn has_returns_twice_call(function: Function) -> bool {
    let mut calls = function.calls();
    calls.any(|call| call.has_attribute("returns_twice"))
}

/// Whether only lifetime markers lie between `marker` and a return.
fn is_before_return(marker: Instruction) -> bool {
    let mut rest = std::iter::successors(Some(marker), |instruction| instruction.next());
    rest.find(|&it| as_lifetime_marker(it).is_none())
        .is_some_and(|it| it.opcode() == Opcode::Return)
}
