//! A walk up the stack that passes through prebuilt code, and is quick enough for common events.
//!
//! Instrumented functions have frame records. Prebuilt ones may not, so the layout of their frames
//! comes from .eh_frame, once for each call instruction. Every read stays on the live stack, so a
//! wrong layout can only give wrong frames.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU64, AtomicUsize};

use prustsan_platform::Site;
use prustsan_platform::arch::registers::RETURN_ADDRESS_DEPTH;
use prustsan_platform::arch::{ADDRESS_LIMIT, PAGE};
use prustsan_platform::modules::find_extent;
use prustsan_stack_depot::StackId;
use prustsan_threads::thread::Thread;

use crate::FrameLayout;
use crate::instrumented::is_instrumented;

const WORD: usize = size_of::<usize>();
const RECORD: usize = size_of::<Site>();
/// A walk gives up after this many prebuilt frames in a row. An interpreter has hundreds.
const MAX_PREBUILT_FRAMES: u32 = 16;

/// Numbers of pages that hold code of instrumented modules, each at its own remainder.
static INSTRUMENTED_PAGES: [AtomicUsize; 1 << 14] = [const { AtomicUsize::new(0) }; _];
/// Sets of [`CachedLayout`] layouts, chosen by the return address.
static LAYOUTS: [[AtomicU64; 4]; 1 << 11] = [const { [const { AtomicU64::new(0) }; _] }; _];

/// Called when a library is unloaded, since another may be loaded at its addresses.
pub fn clear_cache() {
    // Cells are read first, so that those never used take no memory.
    let pages = INSTRUMENTED_PAGES.iter().filter(|page| page.load(Relaxed) != 0);
    pages.for_each(|page| page.store(0, Relaxed));
    let layouts = LAYOUTS.as_flattened().iter().filter(|layout| layout.load(Relaxed) != 0);
    layouts.for_each(|layout| layout.store(0, Relaxed));
}

#[inline(always)]
fn get_page_cell(pc: usize) -> &'static AtomicUsize {
    &INSTRUMENTED_PAGES[pc / PAGE % INSTRUMENTED_PAGES.len()]
}

/// Whether a walk has found `pc`'s page to be part of an instrumented module.
#[inline(always)]
pub fn is_known_instrumented(pc: usize) -> bool {
    get_page_cell(pc).load(Relaxed) == pc / PAGE
}

/// Whether `pc` is in an instrumented module.
#[cold]
#[inline(never)]
fn cache_page(pc: usize) -> bool {
    let is_instrumented = find_extent(pc).is_some_and(is_instrumented);
    if is_instrumented {
        get_page_cell(pc).store(pc / PAGE, Relaxed);
    }
    is_instrumented
}

/// A return address, with the layout there in the bits above it.
#[derive(Clone, Copy)]
struct CachedLayout(u64);

impl CachedLayout {
    const FLAG: u32 = ADDRESS_LIMIT.ilog2();
    const SAVED_AT: u32 = CachedLayout::FLAG + 1;
    const HEIGHT: u32 = CachedLayout::SAVED_AT + 3;

    /// Truncates a layout that is too large for its bit fields.
    fn new(pc: usize, layout: FrameLayout) -> CachedLayout {
        CachedLayout(
            (pc % ADDRESS_LIMIT) as u64
                | u64::from(layout.has_frame_pointer) << CachedLayout::FLAG
                | (layout.saved_at as u64) << CachedLayout::SAVED_AT
                | (layout.height as u64) << CachedLayout::HEIGHT,
        )
    }

    #[inline(always)]
    fn pc(self) -> usize {
        self.0 as usize % ADDRESS_LIMIT
    }

    #[inline(always)]
    fn layout(self) -> FrameLayout {
        FrameLayout {
            has_frame_pointer: self.0 >> CachedLayout::FLAG & 1 != 0,
            saved_at: ((self.0 % (1 << CachedLayout::HEIGHT)) >> CachedLayout::SAVED_AT) as usize,
            height: (self.0 >> CachedLayout::HEIGHT) as usize,
        }
    }
}

#[inline(always)]
fn get_cache_set(pc: usize) -> &'static [AtomicU64; 4] {
    &LAYOUTS[(pc ^ (pc / PAGE)) % LAYOUTS.len()]
}

#[inline(always)]
fn find_cached_layout(pc: usize) -> Option<FrameLayout> {
    let mut set = get_cache_set(pc).iter().map(|cell| CachedLayout(cell.load(Relaxed)));
    set.find(|cached| cached.pc() == pc).map(CachedLayout::layout)
}

/// Assumes a frame record if .eh_frame has no usable entry.
#[cold]
#[inline(never)]
fn cache_layout(pc: usize) -> CachedLayout {
    let layout =
        FrameLayout::find(pc).filter(|&layout| CachedLayout::new(pc, layout).layout() == layout);
    let cached = CachedLayout::new(pc, layout.unwrap_or(FrameLayout::RECORD));
    let set = get_cache_set(pc);
    let vacant = set.iter().find(|cell| cell.load(Relaxed) == 0);
    vacant.unwrap_or(&set[pc / PAGE % set.len()]).store(cached.0, Relaxed);
    cached
}

/// One step of a walk.
#[derive(Clone, Copy)]
pub struct Caller {
    /// The frame is where a record would be, even if there is none, or zero if that is unknown.
    pub site: Site,
    pub is_instrumented: bool,
}

/// The callers of a site on this thread, from the inside out. The thread has entered the runtime.
#[derive(Clone, Copy)]
pub struct Callers {
    /// The latest frame, or zero at the end.
    frame: usize,
    /// Where its function returns to, and what the frame pointer's register holds then.
    resumed: Site,
    /// The highest address at which a frame record may start.
    last: usize,
    prebuilt: u32,
}

impl Callers {
    #[inline(always)]
    pub fn new(thread: Option<&Thread>, site: Site) -> Callers {
        let bounds = thread.map_or(0..0, |thread| thread.stack.get());
        let last = prustsan_stack_depot::readable_end(site, bounds) - RECORD;
        // SAFETY: `site` is of a function that is running on this thread.
        Callers { frame: site.frame, resumed: unsafe { site.parent() }, last, prebuilt: 0 }
    }

    #[inline(always)]
    fn is_above(&self, frame: usize) -> bool {
        frame > self.frame && frame <= self.last && frame.is_multiple_of(WORD)
    }

    /// The next caller, if it is in instrumented code that an earlier walk has passed through.
    #[inline(always)]
    pub fn next_instrumented(&mut self) -> Option<Site> {
        let site = self.resumed;
        let has_record =
            site.pc >= PAGE && is_known_instrumented(site.pc) && self.is_above(site.frame);
        has_record.then(|| {
            *self = self.step_by_record();
            site
        })
    }

    #[inline(always)]
    fn step_by_layout(self) -> Callers {
        let (Site { pc, frame: pointer }, ended) = (self.resumed, Callers { frame: 0, ..self });
        let layout = match find_cached_layout(pc) {
            _ if self.prebuilt == MAX_PREBUILT_FRAMES => return ended,
            Some(layout) => layout,
            None if self.is_above(pointer) && cache_page(pc) => return self.step_by_record(),
            None => cache_layout(pc).layout(),
        };
        let base = if layout.has_frame_pointer { pointer } else { self.frame + RECORD };
        let frame = base.wrapping_add(layout.height * WORD).wrapping_sub(RECORD);
        if !self.is_above(frame) || frame + RECORD < self.frame + layout.saved_at * WORD {
            return ended;
        }
        // SAFETY: between the frame below and the end of the stack, as checked above.
        let read_word =
            |below: usize| unsafe { *((frame + RECORD - below * WORD) as *const usize) };
        let pointer = if layout.saved_at == 0 { pointer } else { read_word(layout.saved_at) };
        let resumed = Site { pc: read_word(RETURN_ADDRESS_DEPTH), frame: pointer };
        Callers { frame, resumed, prebuilt: self.prebuilt + 1, ..self }
    }

    #[inline(always)]
    fn step_by_record(self) -> Callers {
        // SAFETY: each caller has checked with `is_above` that the record is on the live stack.
        Callers {
            frame: self.resumed.frame,
            resumed: unsafe { self.resumed.parent() },
            prebuilt: 0,
            ..self
        }
    }
}

impl Iterator for Callers {
    type Item = Caller;

    #[inline(always)]
    fn next(&mut self) -> Option<Caller> {
        let Site { pc, frame: pointer } = self.resumed;
        if self.frame == 0 || !(PAGE..ADDRESS_LIMIT).contains(&pc) {
            return None;
        }
        // Prebuilt code in an instrumented module usually has an implausible frame pointer.
        let has_record = is_known_instrumented(pc) && self.is_above(pointer);
        *self = if has_record { self.step_by_record() } else { self.step_by_layout() };
        Some(Caller { site: Site { pc, frame: self.frame }, is_instrumented: self.prebuilt == 0 })
    }
}

/// The stack from `site`, which is on `thread`, of at most `depth` frames.
#[inline(never)]
pub fn capture_stack(thread: &Thread, site: Site, depth: usize) -> StackId {
    let callers = Callers::new(Some(thread), site).take(depth.saturating_sub(1));
    StackId::from_walk([site.pc].into_iter().chain(callers.map(|caller| caller.site.pc)))
}
