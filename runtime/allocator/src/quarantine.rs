//! Freed slots, withheld in FIFO order so that a late access still finds them poisoned.
//!
//! The quarantine keeps a copy of each block's header, since the block's own pages may be recycled.

use alloc::boxed::Box;
use alloc::collections::VecDeque;
use alloc::vec::Vec;
use core::sync::atomic::Ordering::Release;
use core::sync::atomic::compiler_fence;

use super::block::{Block, SavedHeader};
use super::class::HEADER;

/// Few enough that a batch's headers fit in the L1 cache while it is packed.
const BATCH_SLOTS: usize = 254;

/// Smaller blocks always take part in the quarantine, whatever its limit.
const MIN_OVERSIZED_SIZE: usize = 32 << 20;
const MAX_OVERSIZED_COUNT: usize = 4;

/// Whether a freed block of `size` bytes would displace all else from a quarantine of `limit`
/// bytes. The latest few such blocks are withheld separately.
#[inline(always)]
pub fn is_oversized(size: usize, limit: usize) -> bool {
    size >= MIN_OVERSIZED_SIZE && size > limit && limit > 0
}

/// Slots that one thread freed consecutively.
pub struct Batch {
    count: usize,
    /// The bytes that they count against the limit. As in stock: each block's size plus a word.
    weight: usize,
    slots: [usize; BATCH_SLOTS],
}

impl Batch {
    pub fn new() -> Box<Batch> {
        // SAFETY: zero bytes are an empty batch.
        unsafe { Box::new_zeroed().assume_init() }
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.count >= BATCH_SLOTS
    }

    /// Adds a slot to a batch that is not full. Returns whether its weight now exceeds `limit`.
    #[inline(always)]
    pub fn push(&mut self, slot: usize, size: usize, limit: usize) -> bool {
        let index = self.count;
        self.slots[index] = slot;
        compiler_fence(Release);
        self.count = index + 1;
        self.weight += size + size_of::<usize>();
        self.weight > limit
    }

    pub fn slots(&self) -> &[usize] {
        &self.slots[..self.count]
    }

    pub fn clear(&mut self) {
        (self.count, self.weight) = (0, 0);
    }
}

const FIELD_COUNT: usize = 2 + size_of::<SavedHeader>() / size_of::<u32>();
/// The two halves of a slot's address, in units of the minimum alignment, and then its header.
type Row = [u32; FIELD_COUNT];

/// A batch with its headers. A row stores only the low bytes of each field that differ within the
/// batch, which is typically 3 to 8 bytes out of 32.
pub struct PackedBatch {
    weight: usize,
    count: usize,
    /// Supplies the bytes that all rows share.
    first: Row,
    /// Where each field starts in a packed row, and then the row's length.
    offsets: [u8; FIELD_COUNT + 1],
    /// Has 4 bytes of padding, so that every field can be accessed as a `u32`.
    bytes: Vec<u8>,
}

impl PackedBatch {
    #[inline(always)]
    pub fn new(batch: &Batch, read_header: impl Fn(usize) -> SavedHeader) -> PackedBatch {
        let read_row = |&slot: &usize| -> Row {
            let (index, [a, b, c, d, e, f]) = (slot / HEADER, read_header(slot));
            [index as u32, (index >> 32) as u32, a, b, c, d, e, f]
        };
        let slots = batch.slots();
        let first = slots.first().map_or([0; _], read_row);
        let differences: Row = slots.iter().map(read_row).fold([0; _], |all, row| {
            core::array::from_fn(|field| all[field] | (row[field] ^ first[field]))
        });
        let mut offsets = [0; FIELD_COUNT + 1];
        for (field, bits) in differences.into_iter().enumerate() {
            offsets[field + 1] = offsets[field] + (4 - bits.leading_zeros() / 8) as u8;
        }
        let row_size = usize::from(offsets[FIELD_COUNT]);
        let mut bytes = alloc::vec![0u8; slots.len() * row_size + size_of::<u32>()];
        let output = bytes.as_mut_ptr();
        for (index, row) in slots.iter().map(read_row).enumerate() {
            // Each store overwrites the excess bytes of the one before.
            for (&value, &offset) in row.iter().zip(&offsets) {
                let position = index * row_size + usize::from(offset);
                // SAFETY: no offset exceeds `row_size`, and the padding follows the last row.
                unsafe { output.add(position).cast::<[u8; 4]>().write(value.to_le_bytes()) };
            }
        }
        PackedBatch { weight: batch.weight, count: slots.len(), first, offsets, bytes }
    }

    /// The bits of `field` that are stored for each row.
    #[inline(always)]
    fn get_mask(&self, field: usize) -> u32 {
        ((1u64 << (8 * (self.offsets[field + 1] - self.offsets[field]))) - 1) as u32
    }

    /// The value of `field` in each row.
    #[inline(always)]
    fn iter_field(&self, field: usize) -> impl Iterator<Item = u32> {
        let (row_size, mask) = (usize::from(self.offsets[FIELD_COUNT]), self.get_mask(field));
        let (bytes, shared) =
            (&self.bytes[self.offsets[field].into()..], self.first[field] & !mask);
        (0..self.count).map(move |index| {
            // SAFETY: as in `new`.
            let stored = unsafe { bytes.as_ptr().add(index * row_size).cast::<[u8; 4]>().read() };
            u32::from_le_bytes(stored) & mask | shared
        })
    }

    pub fn iter_slots(&self) -> impl Iterator<Item = usize> {
        let halves = self.iter_field(0).zip(self.iter_field(1));
        halves.map(|(low, high)| ((high as usize) << 32 | low as usize) * HEADER)
    }

    fn find_header(&self, slot: usize) -> Option<SavedHeader> {
        if ((slot / HEADER) as u32 ^ self.first[0]) & !self.get_mask(0) != 0 {
            return None;
        }
        let index = self.iter_slots().position(|other| other == slot)?;
        Some(core::array::from_fn(|field| self.iter_field(2 + field).nth(index).unwrap_or(0)))
    }
}

/// All threads' batches, oldest first.
pub struct Quarantine {
    batches: VecDeque<PackedBatch>,
    weight: usize,
    /// These stay used in their spans, so their headers stay in memory.
    oversized: VecDeque<Block>,
}

impl Quarantine {
    pub const fn new() -> Quarantine {
        Quarantine { batches: VecDeque::new(), weight: 0, oversized: VecDeque::new() }
    }

    pub fn weight(&self) -> usize {
        self.weight
    }

    pub fn push(&mut self, batch: PackedBatch) {
        self.weight += batch.weight;
        self.batches.push_back(batch);
    }

    /// Removes the oldest batch once the later ones weigh `limit`.
    pub fn pop_beyond(&mut self, limit: usize) -> Option<PackedBatch> {
        let oldest = self.batches.pop_front_if(|oldest| self.weight - oldest.weight >= limit)?;
        self.weight -= oldest.weight;
        Some(oldest)
    }

    pub fn push_oversized(&mut self, block: Block) {
        self.oversized.push_back(block);
    }

    /// Removes the oldest oversized block if they are too many, or exceed `max_bytes` in total.
    pub fn pop_oversized(&mut self, max_bytes: usize) -> Option<Block> {
        let total_size: usize = self.oversized.iter().map(|block| block.slot_size).sum();
        let is_full = self.oversized.len() > MAX_OVERSIZED_COUNT || total_size > max_bytes;
        self.oversized.pop_front_if(|_| is_full)
    }

    /// Searches linearly, which only reports need.
    pub fn find_header(&self, slot: usize) -> Option<SavedHeader> {
        self.batches.iter().rev().find_map(|batch| batch.find_header(slot))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packing_preserves_slots_and_headers_at_every_field_width() {
        for distance in [0x30, 1 << 12, 1 << 20, 1 << 35, 1 << 39] {
            let slots = [1 << 46, (1 << 46) + distance, (1 << 46) - distance];
            let read_header =
                |slot: usize| [0, 4, 12, 20, 28, 46].map(|bits| (slot >> bits) as u32);
            let mut batch = Batch::new();
            slots.iter().for_each(|&slot| _ = batch.push(slot, 1, usize::MAX));
            let packed = PackedBatch::new(&batch, read_header);
            assert!(packed.iter_slots().eq(slots));
            assert_eq!(
                slots.map(|slot| packed.find_header(slot)),
                slots.map(read_header).map(Some)
            );
            assert_eq!(packed.find_header((1 << 46) + 16), None);
        }
    }
}
