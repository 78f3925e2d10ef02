//! A thread's fake stack: a ring buffer of frames for each size class.
//!
//! Instrumented code allocates the frame at the cursor if it is free. It calls the runtime at a
//! frame that is in use, or at the end of the ring, which is marked by a header with an owner.

use core::cell::Cell;
use core::ops::Range;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicUsize, compiler_fence};

use prustsan_abi::frame::{CLASSES, DISABLED_OWNER, FrameHeader, class_size};
use prustsan_abi::shadow::Poison;
use prustsan_options::options;
use prustsan_platform::arch::{self, PAGE};
use prustsan_platform::os::{self, Advice};
use prustsan_platform::startup::is_started;
use prustsan_platform::{Site, critical_section, pushed, thread_local_zeroed};
use prustsan_threads::thread::{self, Thread};

use crate::{get_scheme, shadow};

/// The owner in the header that ends a ring.
const END_MARKER: usize = 1;
/// How many frames one allocation examines, and how many after an allocation has failed.
const MAX_PROBES: usize = 64;
const MAX_PROBES_WHEN_FULL: usize = 2;
/// As in stock, a ring may grow to the size of its thread's stack, or at least to this size.
const MIN_RING_CAPACITY: usize = 64 << 10;

/// The bytes by which all rings together may still exceed the sizes of their threads' stacks.
static SPARE_CAPACITY: AtomicUsize = AtomicUsize::new(16 << 20);
/// The target of a thread's cursors with `detect_stack_use_after_return=0`.
static DISABLED_RING: usize = DISABLED_OWNER;
/// The initial target of a thread's cursors, so that its first use of each class calls the runtime.
static EMPTY_RING: usize = END_MARKER;

thread_local_zeroed! {
    fn cursors() -> *mut [usize; CLASSES] = "__prustsan_frame_cursors", each sym EMPTY_RING;
}

thread_local_zeroed! {
    /// Above zero while the thread must use the real stack, as when a handler interrupts
    /// [`allocate_frame`].
    fn suppression_depth() -> *mut usize = "__prustsan_frame_suppression_depth";
}

thread_local_zeroed! {
    /// Whether each frame is allocated by the runtime, which then notifies the heap scheme.
    fn announces_frames() -> *mut bool = "__prustsan_announces_frames";
}

/// Stored at the start of the rings' memory, and inherited with the thread record. Other threads
/// read only the rings' bounds.
pub struct FakeStack([Ring; CLASSES]);

struct Ring {
    start: usize,
    frame_size: usize,
    /// The size of its address range.
    max_size: usize,
    /// The size up to which it may grow.
    capacity: Cell<usize>,
    /// The size of the initialized part. A ring grows on demand, which saves short runs its faults.
    size: AtomicUsize,
    was_full: Cell<bool>,
    /// Replaces the thread's cursor after [`announce_frames`].
    private_cursor: Cell<usize>,
    /// Frames found in use since the last scan for abandoned ones.
    skipped_count: Cell<usize>,
    /// How many half rings of frames are skipped before the next scan.
    scan_interval: Cell<usize>,
}

/// The calling thread, unless its frames must be on the real stack.
fn get_enabled_thread() -> Option<&'static Thread> {
    // SAFETY: only this thread uses its counter.
    let is_suppressed = unsafe { *suppression_depth() } > 0;
    thread::current().filter(|_| !is_suppressed && options().detect_stack_use_after_return)
}

impl FakeStack {
    pub fn for_thread(thread: &Thread) -> Option<&'static FakeStack> {
        // SAFETY: only `get_or_create` sets the extension.
        unsafe { (thread.extension.load(Relaxed) as *const FakeStack).as_ref() }
    }

    /// The calling thread's, unless its frames are on the real stack.
    pub fn for_current_thread() -> Option<&'static FakeStack> {
        FakeStack::get_or_create(get_enabled_thread()?)
    }

    fn get_or_create(thread: &Thread) -> Option<&'static FakeStack> {
        if let Some(existing) = FakeStack::for_thread(thread) {
            return Some(existing);
        }
        let get_max_size = |class| get_scheme().get_max_ring_size(class_size(class) as usize);
        let total_size = (0..CLASSES).map(|class| get_max_size(class) + PAGE).sum::<usize>() + PAGE;
        let memory = get_scheme().allocate_fake_stack(total_size)?;
        let mut start = memory + PAGE;
        for class in 0..CLASSES {
            let ring = Ring {
                start,
                frame_size: class_size(class) as usize,
                max_size: get_max_size(class),
                capacity: 0.into(),
                size: 0.into(),
                was_full: false.into(),
                private_cursor: 0.into(),
                skipped_count: 0.into(),
                scan_interval: 1.into(),
            };
            start += ring.max_size + PAGE;
            // SAFETY: the first page is reserved for the array of rings.
            unsafe { (memory as *mut Ring).add(class).write(ring) };
        }
        thread.fake_stack.set(memory..memory + total_size);
        thread.extension.store(memory, SeqCst);
        FakeStack::for_thread(thread)
    }

    /// The frame in use that holds `address`, and the address of its anchor.
    pub fn find_live_frame(&self, address: usize) -> Option<(Range<usize>, usize)> {
        let frame = self.find_slot(address)?;
        let anchor = self.find_ring(address)?.get_owner(frame.start).load(Relaxed);
        (anchor != 0).then_some((frame, anchor))
    }

    fn find_ring(&self, address: usize) -> Option<&Ring> {
        self.0.iter().find(|ring| address.wrapping_sub(ring.start) < ring.size.load(Relaxed))
    }

    /// The range of the frame slot that holds `address`.
    pub fn find_slot(&self, address: usize) -> Option<Range<usize>> {
        let ring = self.find_ring(address)?;
        let start = address - (address - ring.start) % ring.frame_size;
        Some(start..start + ring.frame_size)
    }

    /// The frames in use by `thread`, which is suspended at `stack_pointer`.
    pub(crate) fn iter_live_frames(
        &self,
        thread: &Thread,
        stack_pointer: usize,
    ) -> impl Iterator<Item = Range<usize>> {
        self.0.iter().flat_map(move |ring| {
            let is_live = move |&frame: &usize| {
                !ring.is_free(frame) && !ring.is_abandoned(frame, thread, stack_pointer)
            };
            ring.iter_frames().filter(is_live).map(|frame| frame..frame + ring.frame_size)
        })
    }
}

impl Ring {
    fn iter_frames(&self) -> impl Iterator<Item = usize> + use<> {
        (self.start..self.start + self.size.load(Relaxed)).step_by(self.frame_size)
    }

    fn get_owner(&self, frame: usize) -> &AtomicUsize {
        assert!(frame.wrapping_sub(self.start) <= self.max_size && frame.is_multiple_of(64));
        // SAFETY: the ring and the page after it are never unmapped.
        unsafe { AtomicUsize::from_ptr(&raw mut (*(frame as *mut FrameHeader)).owner) }
    }

    fn is_free(&self, frame: usize) -> bool {
        self.get_owner(frame).load(Relaxed) == 0
    }

    /// Whether an exception, a jump or the exit of `thread` has ended the function that owns `frame`.
    fn is_abandoned(&self, frame: usize, thread: &Thread, stack_pointer: usize) -> bool {
        self.test_anchor(frame, thread, stack_pointer).unwrap_or_else(|| {
            let mut anchor = [0; size_of::<usize>()];
            !os::try_read_memory(self.get_owner(frame).load(Relaxed), &mut anchor)
                || usize::from_ne_bytes(anchor) != frame
        })
    }

    /// As `is_abandoned`, without a system call. `None` if the anchor is not on the current stack.
    fn test_anchor(&self, frame: usize, thread: &Thread, stack_pointer: usize) -> Option<bool> {
        let (anchor, stack) = (self.get_owner(frame).load(Relaxed), thread.stack.get());
        if !stack.contains(&anchor) || !stack.contains(&stack_pointer) {
            None
        } else if anchor >= stack_pointer {
            // SAFETY: the anchor is in the live part of the stack.
            Some(unsafe { (anchor as *const usize).read_volatile() } != frame)
        } else {
            (!crate::frames::fibers::may_be_nested()).then_some(true)
        }
    }

    /// A free frame from `cursor` on, or else the cursor for the next attempt.
    fn allocate(&self, mut cursor: usize, thread: &Thread) -> Result<usize, usize> {
        let max_probes = if self.was_full.get() { MAX_PROBES_WHEN_FULL } else { MAX_PROBES };
        for probe_count in 0..max_probes {
            let size = self.size.load(Relaxed);
            if size == 0 || cursor == self.start + size {
                cursor = self.grow(thread).unwrap_or(self.start);
            } else if cursor.wrapping_sub(self.start) > size {
                cursor = self.start;
            }
            // The frames of a coroutine that has copied its stack away also look abandoned, so
            // frames are reclaimed only under pressure.
            let is_under_pressure = probe_count >= MAX_PROBES / 8 || self.was_full.get();
            if is_under_pressure
                && !self.is_free(cursor)
                && self.test_anchor(cursor, thread, arch::stack_pointer()) == Some(true)
            {
                self.free(cursor);
            }
            if self.is_free(cursor) {
                self.was_full.set(false);
                return Ok(cursor);
            }
            self.skipped_count.update(|count| count + 1);
            let skipped_bytes = self.skipped_count.get() * self.frame_size;
            if skipped_bytes * 2 >= self.capacity.get() * self.scan_interval.get() {
                self.free_abandoned(thread);
            } else {
                cursor += self.frame_size;
            }
        }
        self.was_full.set(true);
        Err(cursor)
    }

    /// Raises the capacity to the size of the stack of `thread`. A ring that has reached that gets
    /// its maximum size, while there is spare capacity.
    fn update_capacity(&self, thread: &Thread) {
        let stack_size = thread.own_stack.get().len().clamp(MIN_RING_CAPACITY, 1 << 30);
        self.capacity.update(|old| old.max(stack_size.next_power_of_two().min(self.max_size)));
        let extra = self.max_size - self.capacity.get();
        if extra > 0
            && self.size.load(Relaxed) == self.capacity.get()
            && SPARE_CAPACITY.try_update(Relaxed, Relaxed, |spare| spare.checked_sub(extra)).is_ok()
        {
            self.capacity.set(self.max_size);
        }
    }

    /// Initializes more of the ring, and returns the first new frame.
    fn grow(&self, thread: &Thread) -> Option<usize> {
        self.update_capacity(thread);
        let old_size = self.size.load(Relaxed);
        let size = (old_size * 4).max(self.frame_size).max(PAGE / 2).min(self.capacity.get());
        let new = Some(self.start + old_size..self.start + size).filter(|new| !new.is_empty())?;
        if new.len() > 4 * PAGE && self.frame_size <= PAGE {
            os::advise(new.clone(), Advice::Populate);
            os::advise(shadow().cells(new.clone()), Advice::Populate);
        }
        shadow().fill(new.start..new.end + shadow().granule(), 0, Poison::AfterReturn as u8);
        self.get_owner(new.end).store(END_MARKER, Relaxed);
        self.get_owner(new.start).store(0, Relaxed);
        self.size.store(size, Relaxed);
        Some(new.start)
    }

    fn free(&self, frame: usize) {
        shadow().fill(frame..frame + self.frame_size, 0, Poison::AfterReturn as u8);
        self.get_owner(frame).store(0, Relaxed);
    }

    fn free_abandoned(&self, thread: &Thread) {
        let (stack_pointer, mut freed_count) = (arch::stack_pointer(), 0);
        for frame in self.iter_frames() {
            if !self.is_free(frame) && self.is_abandoned(frame, thread, stack_pointer) {
                self.free(frame);
                freed_count += 1;
            }
        }
        self.skipped_count.set(0);
        self.scan_interval.update(|old| if freed_count > 0 { 1 } else { (old * 2).min(16) });
    }
}

pushed!("__prustsan_take_frame_pushed" => returning allocate_frame);

/// Returns a frame of size `class`, or 0 if the caller must use the real stack.
extern "C" fn allocate_frame(class: usize, _: usize, _: Site) -> usize {
    if is_started() && !options().detect_stack_use_after_return {
        // SAFETY: only this thread uses its cursors.
        unsafe { (*cursors())[class] = (&raw const DISABLED_RING).addr() };
    }
    let Some(thread) = get_enabled_thread() else { return 0 };
    // A handler that jumped out of this function would leave the fake stack suppressed.
    critical_section::enter();
    // SAFETY: only this thread uses its counter and its cursors.
    let frame = unsafe {
        *suppression_depth() += 1;
        compiler_fence(SeqCst);
        let frame = FakeStack::get_or_create(thread).map_or(0, |fake_stack| {
            let ring = &fake_stack.0[class];
            let cursor = match *announces_frames() {
                true => ring.private_cursor.as_ptr(),
                false => &raw mut (*cursors())[class],
            };
            let result = ring.allocate(*cursor, thread);
            if let (true, Ok(frame)) = (*announces_frames(), result) {
                get_scheme().on_frame_allocated(frame..frame + ring.frame_size);
            }
            *cursor = result.map_or_else(|next| next, |frame| frame + ring.frame_size);
            result.unwrap_or(0)
        });
        compiler_fence(SeqCst);
        *suppression_depth() -= 1;
        frame
    };
    critical_section::leave();
    frame
}

/// Makes the calling thread pass each later frame to [`crate::HeapScheme::on_frame_allocated`].
pub fn announce_frames() {
    // SAFETY: only this thread uses its flag and its cursors.
    unsafe {
        if !announces_frames().replace(true) {
            *cursors() = [(&raw const EMPTY_RING).addr(); CLASSES];
        }
    }
}

/// Keeps the calling thread's frames on the real stack while calls with `true` outnumber those
/// with `false`.
pub fn set_suppressed(is_suppressed: bool) {
    // SAFETY: only this thread uses its counter and its cursors.
    unsafe {
        let depth = *suppression_depth();
        *suppression_depth() = if is_suppressed { depth + 1 } else { depth.saturating_sub(1) };
        *cursors() = [(&raw const EMPTY_RING).addr(); CLASSES];
    }
}
