//! Where each local of a frame is. In hwaddress mode, those of a fake stack frame get new tags.

use std::mem::offset_of;

use prustsan_abi::frame::{FrameHeader, TAG_STEP};

use super::Emitter;
use super::frame::Frame;
use super::frame_shadow::FrameSlot;
use crate::llvm::{Builder, Value};

/// With more locals, each use computes its tag from the frame's header. If the prologue computed them
/// all, instruction scheduling and register allocation would take quadratic time.
const MAX_PRECOMPUTED_TAGS: usize = 16;

pub struct Slots {
    frame: Frame,
    tag_shift: u64,
    slots: Vec<FrameSlot>,
    /// An `i8` that is zero if the frame is on the real stack. `None` if locals have no tags of their own.
    tag_mask: Option<Value>,
}

impl Emitter {
    /// `builder` is in the prologue, and `offsets` has one for each local.
    pub(super) fn assign_slots(
        self,
        builder: &Builder,
        frame: &Frame,
        offsets: impl Iterator<Item = u64>,
    ) -> Slots {
        let mut slots = Slots {
            frame: *frame,
            tag_shift: self.target.parameters().tag_shift,
            slots: offsets.map(|offset| frame.get_slot(offset, frame.own_tag)).collect(),
            tag_mask: None,
        };
        if frame.own_tag.is_some() && frame.has_fake_stack {
            let field = slots.build_tag_field(builder);
            let previous = builder.build_load(self.module.int_type(8), field).value();
            let first = builder.build_add(builder.build_freeze(previous), u64::from(TAG_STEP));
            builder.build_store(first, field, 8).set_volatile(true);
            slots.tag_mask = Some(builder.build_int_cast(frame.build_is_fake(builder), 8, true));
            if slots.slots.len() <= MAX_PRECOMPUTED_TAGS {
                let indexes = 0..slots.slots.len();
                slots.slots = indexes.map(|it| slots.build_tagged(builder, first, it)).collect();
            }
        }
        slots
    }
}

impl Slots {
    pub fn has_tags(&self) -> bool {
        self.tag_mask.is_some()
    }

    /// The slot of the local at `index`, for a use at the position of `builder`.
    pub fn build_slot(&self, builder: &Builder, index: usize) -> FrameSlot {
        if !self.has_tags() || self.slots.len() <= MAX_PRECOMPUTED_TAGS {
            return self.slots[index];
        }
        let first = builder.build_load(builder.module.int_type(8), self.build_tag_field(builder));
        first.set_volatile(true);
        self.build_tagged(builder, first.value(), index)
    }

    fn build_tag_field(&self, builder: &Builder) -> Value {
        builder.build_offset(self.frame.start, offset_of!(FrameHeader, tag) as i64)
    }

    /// `first` is the tag of the first local.
    fn build_tagged(&self, builder: &Builder, first: Value, index: usize) -> FrameSlot {
        let (mask, own_tag) = self.tag_mask.zip(self.frame.own_tag).expect("the locals have tags");
        let tag = builder.build_and(builder.build_add(first, index as u64), mask);
        let shifted = |width, bits: u64| builder.build_shl(builder.build_resize(tag, width), bits);
        let alias = builder.build_ptr_add(self.frame.start, shifted(64, self.tag_shift));
        let cell = builder.build_or(shifted(16, 8), own_tag);
        FrameSlot { frame: alias, extra: Some(cell), ..self.slots[index] }
    }
}
