//! Locals with redzones: frames on the fake stack, and frames and allocas on the real stack.
//!
//! `prustsan_abi::frame` describes how instrumented code allocates and releases a frame.

mod fake_stack;
pub(crate) mod fibers;
mod real_stack;

use core::ffi::CStr;
use core::ops::Range;

use prustsan_abi::frame::{FrameDescriptor, FrameHeader, LAYOUT_MAGIC, Local};
use prustsan_platform::{TaggedPointer, os};
use prustsan_threads::thread::{self, Thread};

use crate::shadow;

pub use fake_stack::{FakeStack, announce_frames, set_suppressed};
pub(crate) use real_stack::clear_stack;
pub use real_stack::{Alloca, clear_above, clear_after_vfork, clear_below, clear_if_stale};

/// A frame that a function has used, and may still be using.
#[derive(Clone, Copy)]
pub struct Frame {
    pub start: usize,
    /// The address of its anchor, or zero once its function has returned.
    pub owner: usize,
    pub tag: u8,
    pub layout: &'static FrameDescriptor,
}

impl Frame {
    /// The frame at `start`, if the bytes there are a header.
    fn from_header(start: usize) -> Option<Frame> {
        let (mut header, mut magic) = ([0; size_of::<FrameHeader>()], [0; 4]);
        os::try_read_memory(start, &mut header).then_some(())?;
        // SAFETY: any bytes are a valid header.
        let FrameHeader { owner, layout, tag } =
            unsafe { core::mem::transmute::<[u8; _], FrameHeader>(header) };
        let is_layout = layout.is_aligned()
            && os::try_read_memory(layout.addr(), &mut magic)
            && u32::from_ne_bytes(magic) == LAYOUT_MAGIC;
        // SAFETY: the magic number identifies a descriptor that the pass emitted.
        is_layout.then(|| Frame { start, owner, tag, layout: unsafe { &*layout } })
    }

    /// The fake stack frame whose slot holds `address`, and the thread that owns it.
    pub fn from_fake_stack(address: usize) -> Option<(&'static Thread, Frame)> {
        thread::iter_records().into_iter().find_map(|thread| {
            Some((
                thread,
                Frame::from_header(FakeStack::for_thread(thread)?.find_slot(address)?.start)?,
            ))
        })
    }

    /// The frame on a real stack that holds `address`.
    pub fn from_real_stack(address: usize) -> Option<Frame> {
        real_stack::find_containing_frame(address)
    }

    pub fn range(&self) -> Range<usize> {
        self.start..self.start + self.layout.size as usize
    }

    pub fn iter_locals(&self) -> impl Iterator<Item = Variable> + use<> {
        let (layout, start, tag) = (self.layout, self.start, self.tag);
        // SAFETY: the locals follow the layout, and their names are C strings.
        let locals: &[Local] = unsafe {
            core::slice::from_raw_parts((&raw const *layout).add(1).cast(), layout.count as usize)
        };
        locals.iter().enumerate().map(move |(index, local)| Variable {
            range: start + local.offset as usize..start + (local.offset + local.size) as usize,
            name: unsafe { CStr::from_ptr(local.name.as_c_string()) },
            line: local.line,
            tag: if shadow().has_tags() { tag.wrapping_add(index as u8) } else { 0 },
        })
    }
}

/// A local in a frame.
#[derive(Clone)]
pub struct Variable {
    pub range: Range<usize>,
    pub name: &'static CStr,
    pub line: u32,
    /// Its tag, if the frame is on the fake stack.
    pub tag: u8,
}

#[unsafe(no_mangle)]
extern "C" fn __prustsan_mark_object(pointer: TaggedPointer, size: usize) {
    shadow().mark_object(pointer, size);
}

#[unsafe(no_mangle)]
extern "C" fn __prustsan_fill_shadow(pointer: TaggedPointer, size: usize, code: u8) {
    let address = shadow().untag(pointer);
    shadow().fill(address..address + size, shadow().get_tag(pointer), code);
}
