//! The encoding of a history's events.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use prustsan_platform::Site;
use prustsan_platform::arch::ADDRESS_LIMIT;

use crate::{AccessKind, Stamp};

/// A lock that a thread holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HeldLock {
    pub address: usize,
    pub is_write: bool,
}

/// Enough of a frame's address to tell it from its neighbours.
pub type FrameKey = u32;

#[derive(Clone, Copy, Debug)]
pub enum Event {
    /// `size` is `None` if a `Size` event comes before. With `by_library`, `pc` is an interceptor's.
    Access {
        pc: usize,
        frame: FrameKey,
        address: usize,
        size: Option<usize>,
        kind: AccessKind,
        by_library: bool,
    },
    Size(usize),
    /// The function with `frame` returns to `pc`, in the function with `parent`.
    Call {
        pc: usize,
        frame: FrameKey,
        parent: FrameKey,
    },
    /// Of the accesses that follow.
    Stamp(Stamp),
    Lock(HeldLock),
    Unlock(usize),
}

/// Two words, each an address with a field above it. The second's ends in a tag.
#[derive(Default)]
pub struct EventCell([AtomicU64; 2]);

const ADDRESS_BITS: u32 = ADDRESS_LIMIT.ilog2();
const ADDRESS: u64 = (1 << ADDRESS_BITS) - 1;
const TAG_SHIFT: u32 = 60;
const BY_LIBRARY: u64 = 1 << (TAG_SHIFT - 1);
/// An access of this size or more has a `Size` event before it.
pub(super) const LARGE_SIZE: usize = (1 << (TAG_SHIFT - 1 - ADDRESS_BITS)) - 1;

// Lower tags are an access's `AccessKind`.
const CALL: u64 = 8;
const SIZE: u64 = 9;
const STAMP: u64 = 10;
const LOCK: u64 = 11;
const UNLOCK: u64 = 12;

/// An encoded event.
#[derive(Clone, Copy)]
pub(super) struct Words(u64, u64);

#[inline(always)]
fn pack_site(pc: usize, frame: usize) -> u64 {
    (frame as u64 >> 4) << ADDRESS_BITS | pc as u64
}

impl Words {
    #[inline(always)]
    fn new(first: u64, tag: u64, second: u64) -> Words {
        Words(first, tag << TAG_SHIFT | second)
    }

    /// `address` is below [`ADDRESS_LIMIT`].
    #[inline(always)]
    pub fn access(
        site: Site,
        address: usize,
        size: usize,
        kind: AccessKind,
        by_library: bool,
    ) -> Words {
        let flags = if by_library { BY_LIBRARY } else { 0 };
        let size = (size.min(LARGE_SIZE) as u64) << ADDRESS_BITS;
        Words::new(
            pack_site(site.pc, site.frame),
            kind as u64,
            flags | size | address as u64 & ADDRESS,
        )
    }

    #[inline(always)]
    pub fn call(frame: usize, caller: Site) -> Words {
        Words::new(pack_site(caller.pc, frame), CALL, caller.frame as u64 & ADDRESS)
    }

    pub fn size(size: usize) -> Words {
        Words::new(size as u64, SIZE, 0)
    }

    #[inline(always)]
    pub fn stamp(stamp: Stamp) -> Words {
        Words::new(stamp.word(), STAMP, 0)
    }

    #[inline(always)]
    pub fn lock(hold: HeldLock) -> Words {
        Words::new(hold.address as u64, LOCK, hold.is_write.into())
    }

    #[inline(always)]
    pub fn unlock(address: usize) -> Words {
        Words::new(address as u64, UNLOCK, 0)
    }
}

impl Clone for EventCell {
    fn clone(&self) -> EventCell {
        EventCell(self.0.each_ref().map(|word| AtomicU64::new(word.load(Relaxed))))
    }
}

impl EventCell {
    #[inline(always)]
    pub(super) fn set(&self, words: Words) {
        self.0[0].store(words.0, Relaxed);
        self.0[1].store(words.1, Relaxed);
    }

    #[inline(always)]
    pub fn get(&self) -> Event {
        let [first, second] = self.0.each_ref().map(|word| word.load(Relaxed));
        let (pc, frame) = ((first & ADDRESS) as usize, (first >> ADDRESS_BITS) as FrameKey);
        let address = (second & ADDRESS) as usize;
        match second >> TAG_SHIFT {
            CALL => {
                let parent = (pack_site(0, address) >> ADDRESS_BITS) as FrameKey;
                Event::Call { pc, frame, parent }
            }
            SIZE => Event::Size(first as usize),
            STAMP => Event::Stamp(Stamp::from_word(first)),
            LOCK => Event::Lock(HeldLock { address: first as usize, is_write: second & 1 != 0 }),
            UNLOCK => Event::Unlock(first as usize),
            kind => {
                let size = (second >> ADDRESS_BITS) as usize & LARGE_SIZE;
                let (size, kind) =
                    ((size != LARGE_SIZE).then_some(size), AccessKind::ALL[kind as usize]);
                Event::Access {
                    pc,
                    frame,
                    address,
                    size,
                    kind,
                    by_library: second & BY_LIBRARY != 0,
                }
            }
        }
    }
}
