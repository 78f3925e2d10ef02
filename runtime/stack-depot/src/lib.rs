//! Stacks, taken by following frame pointers and stored once each.
//!
//! A stack is known by its 64-bit hash, so a repeat costs one walk and one probe, with no copy and
//! no lock.

#![cfg_attr(not(test), no_std)]

extern crate alloc;

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ops::Range;
use core::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64, Ordering};

use prustsan_platform::Site;
use prustsan_platform::arch::PAGE;
use prustsan_platform::sync::{ForkLock, Mutex};

/// A stored stack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct StackId(pub u32);

impl StackId {
    pub const NONE: StackId = StackId(0);

    /// The stack from `site` upwards, of at most `depth` frames. `bounds` is the thread's stack.
    #[inline(always)]
    pub fn capture(site: Site, bounds: Range<usize>, depth: usize) -> StackId {
        let walk = Walk::new(site, bounds, depth);
        let hash = finish_hash(walk.fold(mix_hash(0, site.pc), mix_hash));
        find(hash).unwrap_or_else(|| store_walk(hash, site.pc, walk))
    }

    /// The id for these return addresses, innermost first.
    pub fn from_frames(frames: &[usize]) -> StackId {
        StackId::from_walk(frames.iter().copied())
    }

    /// As [`StackId::from_frames`]. It takes the walk a second time only if the stack is new.
    #[inline(always)]
    pub fn from_walk(frames: impl Iterator<Item = usize> + Clone) -> StackId {
        let hash = finish_hash(frames.clone().fold(0, mix_hash));
        find(hash).unwrap_or_else(|| store(hash, &frames.collect::<Vec<_>>()))
    }

    /// Return addresses, innermost first. An id that was never given out has none.
    pub fn frames(self) -> &'static [usize] {
        let index = (self.0 as usize).wrapping_sub(1);
        STACKS.lock().get(index).copied().unwrap_or_default()
    }
}

pub fn lock() -> &'static dyn ForkLock {
    &STACKS
}

/// The highest address that a walk from `site` may read. `bounds` is the thread's stack. Of an
/// unregistered stack, only the page in use is known to be readable.
#[inline(always)]
pub fn readable_end(site: Site, bounds: Range<usize>) -> usize {
    if bounds.contains(&site.frame) { bounds.end } else { (site.frame | (PAGE - 1)) + 1 }
}

/// The return addresses above a site.
#[derive(Clone, Copy)]
struct Walk {
    frame: usize,
    /// The highest address at which a frame record may start.
    last: usize,
    remaining: usize,
}

impl Walk {
    const RECORD: usize = size_of::<[usize; 2]>();

    #[inline(always)]
    fn new(site: Site, bounds: Range<usize>, depth: usize) -> Walk {
        let last = readable_end(site, bounds) - Walk::RECORD;
        Walk { frame: site.frame, last, remaining: depth.saturating_sub(1) }
    }

    #[inline(always)]
    fn fold<T>(self, mut value: T, mut step: impl FnMut(T, usize) -> T) -> T {
        let mut frame = self.frame;
        for _ in 0..self.remaining {
            // SAFETY: the frame lies between the site's own and the end of its stack.
            let [caller, pc] = unsafe { (frame as *const [usize; 2]).read_unaligned() };
            value = step(value, pc);
            // Code without frame pointers leaves anything in the register. One test is enough to
            // stay on the live stack, and the depth ends any cycle.
            if caller.wrapping_sub(self.frame + 1) >= self.last - self.frame {
                break;
            }
            frame = caller;
        }
        value
    }
}

/// The multiplication is outside the loop-carried dependency chain.
#[inline(always)]
fn mix_hash(hash: u64, pc: usize) -> u64 {
    hash.rotate_left(23).wrapping_add((pc as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

/// Zero marks an empty entry.
#[inline(always)]
fn finish_hash(hash: u64) -> u64 {
    hash | 1
}

/// A hash table entry, which is empty while its hash is zero.
#[derive(Default)]
struct Entry {
    hash: AtomicU64,
    id: AtomicU32,
}

/// At most half full, and a power of two long. Old tables are never freed, since readers take no
/// lock.
struct Table(&'static [Entry]);

static EMPTY: [Entry; 1] = [Entry { hash: AtomicU64::new(0), id: AtomicU32::new(0) }];
static FIRST_TABLE: Table = Table(&EMPTY);
static TABLE: AtomicPtr<Table> = AtomicPtr::new((&raw const FIRST_TABLE).cast_mut());
static STACKS: Mutex<Vec<&'static [usize]>> = Mutex::new(Vec::new());

impl Table {
    #[inline(always)]
    fn current() -> &'static Table {
        // SAFETY: tables are never freed.
        unsafe { &*TABLE.load(Ordering::Acquire) }
    }

    /// The entry that holds `hash`, or else the empty one where it belongs.
    #[inline(always)]
    fn probe(&self, hash: u64) -> Result<&Entry, &Entry> {
        let mut index = (hash >> 32) as usize;
        loop {
            // SAFETY: the length is a power of two.
            let entry = unsafe { self.0.get_unchecked(index & (self.0.len() - 1)) };
            match entry.hash.load(Ordering::Acquire) {
                found if found == hash => return Ok(entry),
                0 => return Err(entry),
                _ => index += 1,
            }
        }
    }

    fn insert(&self, hash: u64, id: u32) {
        if let Err(entry) = self.probe(hash) {
            entry.id.store(id, Ordering::Relaxed);
            entry.hash.store(hash, Ordering::Release);
        }
    }

    fn grow(&self) {
        let length = (self.0.len() * 4).max(256);
        let larger = Table((0..length).map(|_| Entry::default()).collect::<Vec<_>>().leak());
        for entry in self.0 {
            match entry.hash.load(Ordering::Relaxed) {
                0 => {}
                hash => larger.insert(hash, entry.id.load(Ordering::Relaxed)),
            }
        }
        TABLE.store(Box::leak(Box::new(larger)), Ordering::Release);
    }
}

#[inline(always)]
fn find(hash: u64) -> Option<StackId> {
    Table::current().probe(hash).ok().map(|entry| StackId(entry.id.load(Ordering::Relaxed)))
}

#[cold]
#[inline(never)]
fn store_walk(hash: u64, pc: usize, walk: Walk) -> StackId {
    let mut frames = Vec::with_capacity(walk.remaining + 1);
    frames.push(pc);
    walk.fold((), |(), pc| frames.push(pc));
    store(hash, frames.split(|&pc| pc < PAGE).next().unwrap_or_default())
}

fn store(hash: u64, frames: &[usize]) -> StackId {
    let mut stacks = STACKS.lock();
    find(hash).unwrap_or_else(|| {
        stacks.push(frames.to_vec().leak());
        if stacks.len() * 2 > Table::current().0.len() {
            Table::current().grow();
        }
        Table::current().insert(hash, stacks.len() as u32);
        StackId(stacks.len() as u32)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_stack_is_stored_once_as_the_table_grows() {
        let stack = |seed: usize| [0x40_0000 + seed % 97, 0x40_0000 + seed / 97, 0x50_0000];
        let ids: Vec<_> = (0..20_000).map(|seed| StackId::from_frames(&stack(seed))).collect();
        for (seed, id) in ids.into_iter().enumerate() {
            assert_eq!(StackId::from_frames(&stack(seed)), id);
            assert_eq!(id.frames(), stack(seed));
        }
    }

    #[test]
    fn walk_stops_at_depth_limit_or_stack_bounds() {
        let mut memory = [0usize; 6];
        let base = memory.as_mut_ptr().expose_provenance();
        memory.copy_from_slice(&[base + 16, 0x2000, base + 32, 0x3000, usize::MAX, 0x4000]);
        core::hint::black_box(&memory);
        let site = Site { pc: 0x1000, frame: base };
        let frames = |depth| StackId::capture(site, base..base + 48, depth).frames();
        assert_eq!(frames(30), [0x1000, 0x2000, 0x3000, 0x4000]);
        assert_eq!(frames(2), [0x1000, 0x2000]);
    }
}
