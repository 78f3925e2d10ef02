//! Thread mode's shadow and entry points.
//!
//! Each granule of 8 bytes has one 64-bit *head cell*, which describes the latest accesses to it:
//!
//! ```text
//! slot:16 epoch:28 | OVERFLOW ATOMIC SHARED SPILLED | unwritten:8 untouched:8
//! ```
//!
//! Slot and epoch together are a *stamp*: one thread between two of its releases. The byte masks
//! are inverted, so a zero cell says that stamp zero, which precedes everything, wrote all of it.
//! An access needs no more work if the cell shows the same one under the thread's current stamp:
//!
//! ```text
//! (head ^ LOCAL.stamp) & head_mask(offset, size, is_write) == 0
//! ```
//!
//! If a read fails that test and the head is `SHARED`, the thread's own *read cell* may show it.
//! That cell lies [`ThreadState::read_plane`] bytes after the head, and has one half for each 4 bytes:
//!
//! ```text
//! epoch:28 read:4 | epoch:28 read:4
//! (read_cell ^ LOCAL.read_stamp) & read_mask(offset, size) == 0
//! ```
//!
//! While a process has a single thread, that thread's stamp is zero. It passes the first test on
//! memory that it has never accessed, and writes no shadow.

pub const GRANULE: u64 = 8;
/// Keeps the bits of an address that choose its cell. Addresses 8 TiB apart share one.
pub const ADDRESS_MASK: u64 = (1 << 43) - GRANULE;

/// The cell for address zero in `mode`.
pub const fn get_shadow_offset(mode: crate::Mode) -> u64 {
    match mode.memory_mode() {
        Some(_) => crate::memory_map::SECOND_SHADOW_OFFSET,
        None => crate::memory_map::SHADOW_OFFSET,
    }
}

pub const UNACCESSED_SHIFT: u32 = 0;
pub const UNWRITTEN_SHIFT: u32 = 8;
/// The granule's spill cell is in use.
pub const SPILLED: u64 = 1 << 16;
/// Threads' read sets may have entries for the granule.
pub const SHARED: u64 = 1 << 17;
pub const ATOMIC: u64 = 1 << 18;
/// The spill cell points to a table of entries. A head with this flag is also `SPILLED`.
pub const OVERFLOW: u64 = 1 << 19;
pub const EPOCH_SHIFT: u32 = 20;
pub const SLOT_SHIFT: u32 = 48;
pub const STAMP: u64 = !0 << EPOCH_SHIFT;

/// The bits of a head cell that decide a plain access at `offset` in its granule.
pub const fn head_mask(offset: u64, size: u64, is_write: bool) -> u64 {
    if offset + size > GRANULE {
        // `ThreadState::stamp` has the one flag without the other, as no head does: the test fails.
        return OVERFLOW | SPILLED;
    }
    let shift = if is_write { UNWRITTEN_SHIFT } else { UNACCESSED_SHIFT };
    STAMP | ATOMIC | ((1 << size) - 1) << offset << shift
}

pub const READ_EPOCH_SHIFT: u32 = 4;
/// Set in [`ThreadState::read_stamp`] and in no read cell.
pub const READ_STAMP_MARK: u64 = 1 << 63;

/// The bits of a read cell that decide a read at `offset` in its granule.
pub const fn read_mask(offset: u64, size: u64) -> u64 {
    const fn half(bytes: u64) -> u64 {
        if bytes == 0 { 0 } else { 0x7fff_fff0 | bytes }
    }
    if offset + size > GRANULE {
        return READ_STAMP_MARK | OVERFLOW | SPILLED;
    }
    let bytes = ((1 << size) - 1) << offset;
    half(bytes & 0xf) | half(bytes >> 4) << 32
}

/// An initial-exec thread-local variable that starts with a [`ThreadState`].
pub const LOCAL: &str = "__prustsan_thread_local";

#[repr(C)]
pub struct ThreadState {
    /// The thread's stamp, with [`OVERFLOW`].
    pub stamp: u64,
    /// The highest frame entered since the runtime last looked at the stack. Each function raises
    /// this to its own frame pointer on entry, which is all that it does to appear in past stacks.
    pub entered: usize,
    /// The distance from a head cell to the thread's read cell.
    pub read_plane: usize,
    /// The thread's epoch and every byte in both halves, with [`READ_STAMP_MARK`]. If only the runtime
    /// can find the thread's read cells, `read_plane` is zero and this is a value that no head matches.
    pub read_stamp: u64,
}

/// `void (ptr)`, for an access of 1, 2, 4 or 8 bytes, by the size's logarithm.
pub const READS: [&str; 4] =
    ["__prustsan_read1", "__prustsan_read2", "__prustsan_read4", "__prustsan_read8"];
pub const WRITES: [&str; 4] =
    ["__prustsan_write1", "__prustsan_write2", "__prustsan_write4", "__prustsan_write8"];
/// `void (ptr, i64 size)`, for any size.
pub const READ_RANGE: &str = "__prustsan_read_range";
pub const WRITE_RANGE: &str = "__prustsan_write_range";
/// Ends the name of a second form of those and of [`UPDATE_VTABLE`], in LLVM's `preserve_most`
/// convention. It is for the call after an inline test.
pub const PRESERVE_MOST: &str = "_preserve_most";
/// `void (ptr, i64 size, i64 stride, i64 repeats)`: an access, and that many more, each `stride`
/// bytes from the last. The stride is signed.
pub const READ_STRIDED: &str = "__prustsan_read_strided";
pub const WRITE_STRIDED: &str = "__prustsan_write_strided";
/// `void (ptr, ptr new)`, before a store of a vtable pointer, which may change nothing.
pub const UPDATE_VTABLE: &str = "__prustsan_update_vtable";

/// `i64 (ptr, i32 order)`: performs an atomic load of 1, 2, 4 or 8 bytes.
pub const ATOMIC_LOADS: [&str; 4] =
    ["__prustsan_load1", "__prustsan_load2", "__prustsan_load4", "__prustsan_load8"];
/// `ptr token (ptr, AtomicOperation)`, just before any other atomic operation.
pub const BEGIN_ATOMIC: &str = "__prustsan_begin_atomic";
/// `void (ptr, AtomicOperation, ptr token)`, just after it. A failed exchange is a load by then.
pub const END_ATOMIC: &str = "__prustsan_end_atomic";
/// `void (i32 order)`
pub const FENCE: &str = "__prustsan_fence";

/// A memory order, numbered as C11's `memory_order` is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct MemoryOrder(pub u32);

impl MemoryOrder {
    pub const RELAXED: MemoryOrder = MemoryOrder(0);
    pub const CONSUME: MemoryOrder = MemoryOrder(1);
    pub const ACQUIRE: MemoryOrder = MemoryOrder(2);
    pub const RELEASE: MemoryOrder = MemoryOrder(3);
    pub const ACQUIRE_RELEASE: MemoryOrder = MemoryOrder(4);
    pub const SEQUENTIAL: MemoryOrder = MemoryOrder(5);
    /// Callers may put hints, such as lock elision, in the bits above these.
    pub const MASK: u32 = 7;

    pub const fn acquires(self) -> bool {
        let order = self.0 & MemoryOrder::MASK;
        order != MemoryOrder::RELAXED.0 && order != MemoryOrder::RELEASE.0
    }

    pub const fn releases(self) -> bool {
        self.0 & MemoryOrder::MASK >= MemoryOrder::RELEASE.0
    }
}

/// An atomic operation's order, effects and size in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct AtomicOperation(pub u64);

impl AtomicOperation {
    pub const LOAD: u64 = 1 << 3;
    pub const STORE: u64 = 1 << 4;
    pub const UPDATE: u64 = AtomicOperation::LOAD | AtomicOperation::STORE;
    pub const SIZE_SHIFT: u32 = 8;

    /// `effects` is [`Self::LOAD`], [`Self::STORE`] or [`Self::UPDATE`].
    pub const fn new(effects: u64, order: MemoryOrder, size: u64) -> AtomicOperation {
        AtomicOperation(
            size << AtomicOperation::SIZE_SHIFT | effects | (order.0 & MemoryOrder::MASK) as u64,
        )
    }

    pub const fn order(self) -> MemoryOrder {
        MemoryOrder(self.0 as u32 & MemoryOrder::MASK)
    }

    pub const fn with_order(self, order: MemoryOrder) -> AtomicOperation {
        AtomicOperation(self.0 & !(MemoryOrder::MASK as u64) | (order.0 & MemoryOrder::MASK) as u64)
    }

    pub const fn loads(self) -> bool {
        self.0 & AtomicOperation::LOAD != 0
    }

    pub const fn stores(self) -> bool {
        self.0 & AtomicOperation::STORE != 0
    }

    pub const fn size(self) -> u64 {
        self.0 >> AtomicOperation::SIZE_SHIFT
    }
}
