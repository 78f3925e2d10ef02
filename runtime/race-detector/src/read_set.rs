//! One thread's plain reads of the shared granules of one page.
//!
//! Concurrent readers write only to their own sets, so they share no cache line that changes. Only
//! a set's thread adds to it. A write removes the bytes that it conflicts with from every set, so
//! a byte in a set has been checked against all writes to it.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ops::Range;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64, AtomicUsize};
use core::{iter, ptr};

use prustsan_abi::thread::{READ_EPOCH_SHIFT, READ_STAMP_MARK, SPILLED};
use prustsan_platform::arch;

use crate::Stamp;
use crate::shadow::{self, PAGE_GRANULES, PLANE_SLOTS};

/// A read cell for each granule: see [`prustsan_abi::thread`].
pub(crate) type Row = [AtomicU64; PAGE_GRANULES];

/// A bit for each 4 bytes, all read in one epoch. It is a thirtieth of a row's size.
pub(crate) struct Bitmap {
    epoch: u32,
    /// How many repeated reads the runtime has looked up here.
    hit_count: AtomicU32,
    words: [AtomicU64; PAGE_GRANULES / Bitmap::WORD_GRANULES],
}

#[derive(Clone, Copy)]
pub(crate) enum ReadSet {
    Bitmap(&'static Bitmap),
    Row(&'static Row),
}

/// A change to a set that only affects one cell.
#[derive(Clone, Copy)]
pub(crate) struct Update {
    pub cell: &'static AtomicU64,
    pub old: u64,
    pub new: u64,
    /// The set has every byte already, so the read needs no check.
    pub is_renewal: bool,
}

/// Half of a read cell: an epoch, and the bytes that were read in it.
#[derive(Clone, Copy)]
struct Half {
    epoch: u32,
    bytes: u8,
}

impl Half {
    #[inline(always)]
    fn split(cell: u64) -> [Half; 2] {
        [cell as u32, (cell >> 32) as u32]
            .map(|word| Half { epoch: word >> READ_EPOCH_SHIFT, bytes: word as u8 & 0xf })
    }

    #[inline(always)]
    fn join(halves: [Half; 2]) -> u64 {
        let [low, high] = halves.map(|Half { epoch, bytes }| match bytes {
            0 => 0,
            _ => u64::from(epoch << READ_EPOCH_SHIFT | u32::from(bytes)),
        });
        low | high << 32
    }
}

#[inline(always)]
fn split_bytes(bytes: u8) -> [u8; 2] {
    [bytes & 0xf, bytes >> 4]
}

/// A bit for each half of the granule that `bytes` covers, if it covers no half in part.
#[inline(always)]
fn get_whole_halves(bytes: u8) -> Option<u64> {
    let halves = bytes & 1 | bytes >> 3 & 2;
    (bytes == (bytes & 0x11) * 0xf).then_some(halves.into())
}

/// The bits of a read cell that say which bytes were read.
const BYTE_BITS: u64 = 0xf_0000_000f;

/// For each byte mask: its bits in a read cell, and all bits of the halves that have any.
const CELL_MASKS: [[u64; 2]; 256] = {
    let (mut masks, mut bytes) = ([[0; 2]; _], 0);
    while bytes < masks.len() {
        let bits = (bytes as u64 * 0x1000_0001) & BYTE_BITS;
        masks[bytes] = [bits, ((bits + BYTE_BITS) >> 4 & 0x1_0000_0001) * u32::MAX as u64];
        bytes += 1;
    }
    masks
};

/// The read cell of a granule that was read whole in `epoch`.
#[inline(always)]
fn get_whole_cell(epoch: u32) -> u64 {
    (u64::from(epoch << READ_EPOCH_SHIFT) * 0x1_0000_0001) | BYTE_BITS
}

/// [`prustsan_abi::thread::Local::read_stamp`] for a thread with `stamp`.
#[inline(always)]
pub fn get_read_stamp(stamp: Stamp) -> u64 {
    match shadow::has_read_plane(stamp) {
        true => get_whole_cell(stamp.epoch()) | READ_STAMP_MARK,
        // No head has the one flag without the other, nor this stamp.
        false => !SPILLED,
    }
}

/// The bits of a read cell that prevent a renewal by [`try_renew`] of a read at `offset`.
pub const fn get_other_bytes_mask(offset: u64, size: u64) -> u64 {
    let [bits, halves] = CELL_MASKS[(((1 << size) - 1) << offset) as u8 as usize];
    halves & BYTE_BITS & !bits
}

/// The bits in which a failed test shows that the thread has not read the bytes before.
pub const UNREAD_MASK: u64 = BYTE_BITS | READ_STAMP_MARK;

/// Moves the bytes in the thread's read cell at `address`, which holds `old`, to the current epoch,
/// unless the page has a reader fence. Calls `log` first, and gives up if that does.
///
/// # Safety
/// `distance` is from [`shadow::get_read_plane_distance`].
#[inline(always)]
pub unsafe fn try_renew(
    address: usize,
    distance: usize,
    [old, new]: [u64; 2],
    log: impl FnOnce() -> bool,
) -> bool {
    // SAFETY: the caller's promise.
    let (cell, fence) =
        (unsafe { shadow::get_cell(address, distance) }, &shadow::page(address).reader_fence);
    let state = fence.state();
    // A write that could remove these bytes must change the state first.
    distance != 0
        && !state.needs_barrier()
        && log()
        && arch::compare_exchange_unfenced(cell, old, new)
        && fence.state() == state
}

impl Bitmap {
    const WORD_GRANULES: usize = 32;
    /// By then the lookups have cost as much as a row's page, which the inline test can read.
    const MAX_HITS: u32 = 1024;

    /// The word of `granule`, and the position of its two bits.
    #[inline(always)]
    fn locate(&self, granule: usize) -> (&AtomicU64, usize) {
        (&self.words[granule / Bitmap::WORD_GRANULES], granule % Bitmap::WORD_GRANULES * 2)
    }

    /// Each word with bits of `granules`, and the mask of those.
    fn locate_all(&self, granules: Range<usize>) -> impl Iterator<Item = (&AtomicU64, u64)> {
        let words = granules.start / Bitmap::WORD_GRANULES..;
        let starts = words.map(|word| word * Bitmap::WORD_GRANULES);
        starts.take_while(move |&start| start < granules.end).map(move |start| {
            let (word, first) = self.locate(start.max(granules.start));
            let end = (granules.end - start).min(Bitmap::WORD_GRANULES) * 2;
            (word, !0 >> (64 - end) & !0 << first)
        })
    }

    /// The bits for a read, if the bitmap can hold it.
    #[inline(always)]
    fn accept(&self, stamp: Stamp, bytes: u8) -> Option<u64> {
        let is_hot = self.hit_count.load(Relaxed) > Bitmap::MAX_HITS && stamp.slot() < PLANE_SLOTS;
        get_whole_halves(bytes).filter(|_| self.epoch == stamp.epoch() && !is_hot)
    }

    fn get_cell(&self, granule: usize) -> u64 {
        let (word, shift) = self.locate(granule);
        let bits = (word.load(SeqCst) >> shift) as u8;
        Half::join(
            [bits & 1, bits >> 1 & 1].map(|bit| Half { epoch: self.epoch, bytes: bit * 0xf }),
        )
    }
}

impl ReadSet {
    #[inline(always)]
    fn get_cell(self, granule: usize) -> u64 {
        match self {
            ReadSet::Bitmap(bitmap) => bitmap.get_cell(granule),
            ReadSet::Row(row) => row[granule].load(SeqCst),
        }
    }

    pub fn has_epoch(self, granule: usize, epoch: u32) -> bool {
        Half::split(self.get_cell(granule)).iter().any(|half| half.epoch == epoch)
    }

    /// Whether it has reads of all bytes of `granules` under `stamp`.
    pub fn contains_all(self, granules: Range<usize>, stamp: Stamp) -> bool {
        match self {
            ReadSet::Bitmap(bitmap) => {
                bitmap.epoch == stamp.epoch()
                    && bitmap
                        .locate_all(granules)
                        .all(|(word, bits)| !word.load(SeqCst) & bits == 0)
            }
            ReadSet::Row(row) => {
                row[granules].iter().all(|cell| cell.load(SeqCst) == get_whole_cell(stamp.epoch()))
            }
        }
    }

    /// How to add a read. `None` if the set has the wrong format, or would lose older bytes.
    /// The update of a repeat changes nothing.
    #[inline(always)]
    pub fn plan_update(self, granule: usize, stamp: Stamp, bytes: u8) -> Option<Update> {
        let row = match self {
            ReadSet::Row(row) => row,
            ReadSet::Bitmap(bitmap) => {
                let ((cell, shift), bits) = (bitmap.locate(granule), bitmap.accept(stamp, bytes)?);
                let old = cell.load(SeqCst);
                let new = old | bits << shift;
                let hit_count = bitmap.hit_count.load(Relaxed).wrapping_add((old == new).into());
                bitmap.hit_count.store(hit_count, Relaxed);
                return Some(Update { cell, old, new, is_renewal: false });
            }
        };
        let (cell, [bits, halves]) = (&row[granule], (&CELL_MASKS)[usize::from(bytes)]);
        let (old, whole) = (cell.load(SeqCst), get_whole_cell(stamp.epoch()));
        let old_bits = old & halves & BYTE_BITS;
        if old_bits & !bits == 0 {
            let new = old & !halves | whole & halves & !BYTE_BITS | bits;
            return Some(Update { cell, old, new, is_renewal: old_bits == bits });
        }
        let has_same_epoch = (old ^ whole) & halves & !BYTE_BITS == 0;
        has_same_epoch.then_some(Update { cell, old, new: old | bits, is_renewal: false })
    }

    /// Adds a read of a locked granule, unless the set has the wrong format. Passes the epoch and
    /// bytes of each older read that it has no space for to `displace`.
    pub fn add(
        self,
        granule: usize,
        stamp: Stamp,
        bytes: u8,
        mut displace: impl FnMut(u32, u8),
    ) -> bool {
        match self {
            ReadSet::Bitmap(bitmap) => {
                let (word, shift) = bitmap.locate(granule);
                bitmap
                    .accept(stamp, bytes)
                    .map(|bits| word.fetch_or(bits << shift, SeqCst))
                    .is_some()
            }
            ReadSet::Row(row) => {
                let (mut halves, epoch) = (Half::split(row[granule].load(SeqCst)), stamp.epoch());
                for ((half, bytes), shift) in halves.iter_mut().zip(split_bytes(bytes)).zip([0, 4])
                {
                    if half.epoch == epoch {
                        half.bytes |= bytes;
                    } else if bytes != 0 {
                        if half.bytes & !bytes != 0 {
                            displace(half.epoch, (half.bytes & !bytes) << shift);
                        }
                        *half = Half { epoch, bytes };
                    }
                }
                row[granule].store(Half::join(halves), Relaxed);
                true
            }
        }
    }

    /// Adds reads of all bytes of the first of `granules` to a row, with plain stores, for as long as
    /// `accept` agrees. It gets each one's position, and whether the read is a renewal. Returns the count.
    #[inline(always)]
    pub fn add_while(
        self,
        granules: Range<usize>,
        stamp: Stamp,
        accept: impl Fn(usize, bool) -> bool,
    ) -> usize {
        let ReadSet::Row(row) = self else { return 0 };
        let (new, cells) = (get_whole_cell(stamp.epoch()), row[granules].iter().enumerate());
        let accepted =
            cells.take_while(|(index, cell)| accept(*index, !cell.load(SeqCst) & BYTE_BITS == 0));
        accepted.map(|(_, cell)| cell.store(new, Relaxed)).count()
    }

    /// Adds reads of all bytes of `granules` in a locked page. The set has been prepared for them.
    pub fn add_all(self, granules: Range<usize>, stamp: Stamp) {
        match self {
            ReadSet::Bitmap(bitmap) => {
                bitmap
                    .locate_all(granules)
                    .for_each(|(word, bits)| _ = word.fetch_or(bits, SeqCst));
            }
            ReadSet::Row(row) => {
                let new = get_whole_cell(stamp.epoch());
                row[granules].iter().for_each(|cell| cell.store(new, Relaxed));
            }
        }
    }

    /// Removes from a locked granule at least the bytes that `select` gives for an epoch, and passes
    /// the epoch and bytes of what went to `visit`. Returns whether any read remains.
    #[inline(always)]
    pub fn remove(
        self,
        granule: usize,
        select: impl Fn(u32) -> u8,
        mut visit: impl FnMut(u32, u8),
    ) -> bool {
        let old = self.get_cell(granule);
        if old == 0 {
            return false;
        }
        let mut halves = Half::split(old);
        for (index, half) in halves.iter_mut().enumerate() {
            let mut removed = half.bytes & select(half.epoch) >> (4 * index);
            if removed == 0 {
                continue;
            }
            if let ReadSet::Bitmap(bitmap) = self {
                let (word, shift) = bitmap.locate(granule);
                word.fetch_and(!(1 << (shift + index)), SeqCst);
                removed = half.bytes;
            }
            half.bytes &= !removed;
            visit(half.epoch, removed << (4 * index));
        }
        let new = Half::join(halves);
        if let ReadSet::Row(row) = self
            && new != old
        {
            row[granule].store(new, Relaxed);
        }
        new != 0
    }

    /// Removes reads up to `last_epoch` from `granules` in a locked page. Returns whether any remain.
    pub fn remove_all(self, granules: Range<usize>, last_epoch: u32) -> bool {
        let mut has_later = false;
        match self {
            ReadSet::Bitmap(bitmap) => {
                for (word, bits) in bitmap.locate_all(granules) {
                    let has_reads = word.load(SeqCst) & bits != 0;
                    if has_reads && bitmap.epoch <= last_epoch {
                        word.fetch_and(!bits, SeqCst);
                    }
                    has_later |= has_reads && bitmap.epoch > last_epoch;
                }
            }
            ReadSet::Row(row) => {
                for cell in &row[granules] {
                    let old = cell.load(SeqCst);
                    let is_later = Half::split(old).iter().any(|half| half.epoch > last_epoch);
                    if old != 0 && !is_later {
                        cell.store(0, Relaxed);
                    }
                    has_later |= is_later;
                }
            }
        }
        has_later
    }
}

fn allocate_row() -> &'static Row {
    // SAFETY: zero bytes are valid atomics.
    unsafe { crate::page::leak_zeroed() }
}

/// A page's read sets, by slot. Zero bytes are an empty directory.
pub(crate) struct Directory {
    /// Each is zero, the address of a row, or that of a bitmap plus one.
    entries: AtomicPtr<AtomicUsize>,
    /// Raised after `entries` has been replaced. An outgrown array stays, for readers without a lock.
    length: AtomicUsize,
}

impl Directory {
    #[inline(always)]
    fn entries(&self) -> &'static [AtomicUsize] {
        match self.length.load(SeqCst) {
            0 => &[],
            // SAFETY: see `length`.
            length => unsafe { core::slice::from_raw_parts(self.entries.load(SeqCst), length) },
        }
    }

    #[inline(always)]
    fn decode(entry: &AtomicUsize) -> Option<ReadSet> {
        // SAFETY: only `publish` stores an entry, and sets are never freed.
        unsafe {
            match entry.load(SeqCst) {
                0 => None,
                row if row & 1 == 0 => Some(ReadSet::Row(&*ptr::with_exposed_provenance(row))),
                bitmap => Some(ReadSet::Bitmap(&*ptr::with_exposed_provenance(bitmap - 1))),
            }
        }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.length.load(SeqCst) == 0
    }

    #[inline(always)]
    pub fn get(&self, slot: usize) -> Option<ReadSet> {
        Directory::decode(self.entries().get(slot)?)
    }

    /// Each set, with its slot.
    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = (usize, ReadSet)> {
        let entries = self.entries().iter().enumerate();
        entries.filter_map(|(slot, entry)| Some((slot, Directory::decode(entry)?)))
    }

    /// The thread's set, if it has the right format for a read of `bytes`.
    #[inline(always)]
    pub fn get_prepared(&self, stamp: Stamp, bytes: u8) -> Option<ReadSet> {
        self.get(stamp.slot()).filter(|set| match set {
            ReadSet::Bitmap(bitmap) => bitmap.accept(stamp, bytes).is_some(),
            ReadSet::Row(_) => true,
        })
    }

    /// Gives the thread a set that can hold a read of `bytes`. The caller holds the page's
    /// `growth_lock`, and if the thread has a set, no granule can be locked. The page is the one at `address`.
    #[cold]
    pub fn prepare(&self, address: usize, stamp: Stamp, bytes: u8) -> ReadSet {
        let (slot, former) = (stamp.slot(), self.get(stamp.slot()));
        if former.is_none() && get_whole_halves(bytes).is_some() {
            let (hit_count, words) = Default::default();
            let bitmap = Box::new(Bitmap { epoch: stamp.epoch(), hit_count, words });
            return self.publish(slot, ReadSet::Bitmap(Box::leak(bitmap)));
        }
        let row = shadow::get_row_in_plane(slot, address).unwrap_or_else(allocate_row);
        if let Some(ReadSet::Bitmap(bitmap)) = former {
            for (granule, cell) in row.iter().enumerate() {
                if bitmap.locate(granule).0.load(Relaxed) != 0 {
                    cell.store(bitmap.get_cell(granule), Relaxed);
                }
            }
        }
        self.publish(slot, ReadSet::Row(row))
    }

    /// The caller holds the page's `growth_lock`.
    #[cold]
    pub fn add_row(&self, slot: usize) -> ReadSet {
        self.publish(slot, ReadSet::Row(allocate_row()))
    }

    fn publish(&self, slot: usize, set: ReadSet) -> ReadSet {
        if slot >= self.entries().len() {
            let old = self.entries().iter().map(|entry| entry.load(Relaxed));
            let length = (slot + 1).next_multiple_of(8).max(old.len() * 2);
            let new = old.chain(iter::repeat(0)).take(length).map(AtomicUsize::new);
            self.entries.store(new.collect::<Vec<_>>().leak().as_mut_ptr(), SeqCst);
            self.length.store(length, SeqCst);
        }
        let entry = match set {
            ReadSet::Bitmap(bitmap) => ptr::from_ref(bitmap).expose_provenance() + 1,
            ReadSet::Row(row) => ptr::from_ref(row).expose_provenance(),
        };
        self.entries()[slot].store(entry, SeqCst);
        set
    }
}
