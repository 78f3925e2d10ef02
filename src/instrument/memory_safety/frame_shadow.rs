//! Writes the shadow of a frame, with wide stores of constants.

use super::Emitter;
use super::layout::{ShadowRun, split_into_stores};
use crate::llvm::{Builder, Value};
use prustsan_abi::entry;

/// The runtime writes runs with more shadow bytes than this.
const MAX_INLINE_BYTES: u64 = 128;

/// A slot in a frame.
#[derive(Clone, Copy)]
pub struct FrameSlot {
    /// The frame, under the tag that its cells are to get.
    pub frame: Value,
    /// The frame's first cell.
    pub shadow: Value,
    pub offset: u64,
    /// A cell to combine with each one written: the tag, or a shortfall chosen at run time.
    pub extra: Option<Value>,
}

impl Emitter {
    /// Writes the shadow of consecutive runs.
    pub(super) fn write_shadow(self, builder: &Builder, mut slot: FrameSlot, runs: &[ShadowRun]) {
        let mut pending = Vec::new();
        for &run in runs {
            let granules = run.granule_count(self.geometry);
            if granules * self.geometry.cell_bytes() <= MAX_INLINE_BYTES {
                pending.extend(run.shortfalls(self.geometry));
                continue;
            }
            self.store_cells(builder, slot, &pending);
            slot.offset += std::mem::take(&mut pending).len() as u64 * self.geometry.granule;
            self.write_long_run(builder, slot, run);
            slot.offset += granules * self.geometry.granule;
        }
        self.store_cells(builder, slot, &pending);
    }

    fn write_long_run(self, builder: &Builder, slot: FrameSlot, run: ShadowRun) {
        let start = builder.build_offset(slot.frame, slot.offset as i64);
        match run {
            ShadowRun::Object(size) => {
                builder.call_runtime(entry::MARK_OBJECT, &[start, self.module.const_i64(size)])
            }
            ShadowRun::Filled(size, shortfall) => {
                let extra = builder.build_resize(slot.extra.unwrap_or(self.module.const_i64(0)), 8);
                let shortfall = builder.build_or(extra, u64::from(shortfall));
                let size = self.module.const_i64(size.next_multiple_of(self.geometry.granule));
                builder.call_runtime(entry::FILL_SHADOW, &[start, size, shortfall])
            }
        };
    }

    fn store_cells(self, builder: &Builder, slot: FrameSlot, shortfalls: &[u8]) {
        let cell_bytes = self.geometry.cell_bytes();
        let cells = shortfalls.iter().flat_map(|&it| [it, 0].into_iter().take(cell_bytes as usize));
        let bytes: Vec<u8> = cells.collect();
        let first = slot.offset / self.geometry.granule * cell_bytes;
        let mut extra = None;
        for (offset, width) in split_into_stores(bytes.len() as u64) {
            let mut value =
                self.build_constant_bytes(builder, &bytes[offset as usize..][..width as usize]);
            if let Some(cell) = slot.extra {
                let repeated = *extra.get_or_insert_with(|| self.splat_cell(builder, cell, width));
                value = builder.build_or(repeated, value);
            }
            let pointer = builder.build_offset(slot.shadow, (first + offset) as i64);
            builder.build_store(value, pointer, 1).set_metadata("nosanitize", &[]);
        }
    }

    /// An integer for up to 8 bytes, and a vector of two for 16.
    fn build_constant_bytes(self, builder: &Builder, bytes: &[u8]) -> Value {
        let integer = |bytes: &[u8]| {
            let value = bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
            self.module.int_type(bytes.len() as u32 * 8).const_int(value)
        };
        if bytes.len() <= 8 {
            return integer(bytes);
        }
        build_pair(builder, integer(&bytes[..8]), integer(&bytes[8..]))
    }

    /// Fills `width` bytes with a cell, in the type that `constant_bytes` gives.
    fn splat_cell(self, builder: &Builder, cell: Value, width: u64) -> Value {
        let ones = u64::MAX / ((1 << (self.geometry.cell_bytes() * 8)) - 1);
        let cell = builder.build_resize(cell, width.min(8) as u32 * 8);
        let repeated = builder.build_mul(cell, ones);
        if width <= 8 { repeated } else { build_pair(builder, repeated, repeated) }
    }
}

fn build_pair(builder: &Builder, low: Value, high: Value) -> Value {
    builder.build_insert_element(
        builder.build_insert_element(low.ty().vector_type(2).poison(), 0, low),
        1,
        high,
    )
}
