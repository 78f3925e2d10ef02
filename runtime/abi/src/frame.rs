//! Frames: where address and hwaddress mode keep the locals that need redzones.
//!
//! A frame starts with a [`FrameHeader`], inside its left redzone. It normally comes from the
//! thread's fake stack, a ring buffer for each size class, so that it stays poisoned after the
//! return:
//!
//! ```text
//! frame = CURSORS[class]
//! if frame.owner == 0 { CURSORS[class] = frame + class_size(class) }
//! else if frame.owner == DISABLED_OWNER { frame = alloca(size) }
//! else { frame = ALLOCATE_FRAME(class); if frame is null { frame = alloca(size) } }
//! anchor = frame; frame.owner = &anchor; frame.layout = &layout    // anchor: a slot on the stack
//! ...write the shadow of frame..frame + layout.size, and run the function...
//! ...fill that shadow with AfterReturn for a fake-stack frame, and with zero otherwise...
//! frame.owner = 0
//! ```
//!
//! The owner is cleared last, so that a signal handler cannot allocate the frame too early. The
//! runtime detects a frame that an exception or a jump abandoned by its anchor: that is below the
//! stack pointer, or no longer points at the frame. A slot is poisoned beyond `layout.size`.
//!
//! In hwaddress mode the fake stack is in alias 0. Each allocation adds [`TAG_STEP`] to the
//! header's tag, and local `i` gets tag `header.tag + i`, modulo 256. Locals on the real stack have
//! its tag, which is not 0 if it is a heap block. Poisoned cells may hold any tag.

use core::ffi::c_char;

/// An initial-exec thread-local array of [`CLASSES`] pointers, none of them ever null.
pub const CURSORS: &str = "__prustsan_frame_cursors";
/// The owner at the cursors of a thread that has no fake stack.
pub const DISABLED_OWNER: usize = 2;
pub const CLASSES: usize = 11;
/// The minimum size of the redzone before the first local.
pub const LEFT_REDZONE: u64 = 32;
pub const TAG_STEP: u8 = 37;

/// Fake-stack frames are aligned to their size, up to this. Frames that need more use the real
/// stack.
pub const MAX_ALIGNMENT: u64 = 4096;

pub const fn class_size(class: usize) -> u64 {
    64 << class
}

/// The smallest class that holds `size` bytes. Larger frames use the real stack.
pub fn class_for(size: u64) -> Option<usize> {
    (0..CLASSES).find(|&class| size <= class_size(class))
}

#[repr(C)]
pub struct FrameHeader {
    /// The address of the anchor, or zero when the frame is free.
    pub owner: usize,
    pub layout: *const FrameDescriptor,
    pub tag: u8,
}

/// The constant description of one function's frame, followed by `count` [`Local`]s by offset.
#[repr(C)]
pub struct FrameDescriptor {
    /// [`LAYOUT_MAGIC`], which tells a header from other bytes on the real stack.
    pub magic: u32,
    pub count: u32,
    pub size: u64,
    /// The function's address. It may be preemptible, so a distance to it would not link.
    pub function: usize,
}

pub const LAYOUT_MAGIC: u32 = 0x7072_6672;

#[repr(C)]
pub struct Local {
    pub offset: u64,
    pub size: u64,
    /// A C string, empty when the local has no name.
    pub name: RelativePointer,
    /// Zero when unknown.
    pub line: u32,
}

/// A pointer stored as its distance from this field, so that it needs no relocation at load time.
#[repr(transparent)]
pub struct RelativePointer(i32);

impl RelativePointer {
    pub fn address(&self) -> usize {
        (&raw const *self).addr().wrapping_add_signed(self.0 as isize)
    }

    pub fn as_c_string(&self) -> *const c_char {
        self.address() as *const c_char
    }
}

/// The redzone on each side of a dynamic alloca, and its minimum alignment.
pub const ALLOCA_REDZONE: u64 = 32;
