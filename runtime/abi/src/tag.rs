//! Hwaddress mode's pointer tags.
//!
//! The heap is one file, mapped once for each of the 256 tags, so a tagged pointer is an ordinary
//! valid address. Alias 0 is the one that checked code goes through. Every address outside the
//! aliases has tag 0 and is its own untagged form.

/// The lowest address bit of a tag.
pub const SHIFT: u32 = crate::memory_map::TAG_SHIFT;
pub const COUNT: u64 = 256;
/// The start of alias 0.
pub const ALIASES: u64 = crate::memory_map::HEAP_ALIASES;
/// The size of one alias, which is the most that the heap can hold.
pub const ALIAS_SIZE: u64 = 1 << SHIFT;

/// A constant `u64` table, indexed by `pointer >> SHIFT`: what to subtract to untag that pointer.
/// Any index that a 64-bit value gives is readable.
pub const UNTAG_TABLE: u64 = crate::memory_map::TAG_TABLES;
/// A constant `u16` table with the same index: the pointer's tag, placed as in a shadow cell.
pub const CELL_TABLE: u64 = UNTAG_TABLE + 0x4000;

/// The end of the memory that a lookup in the tables can read.
pub const TABLES_END: u64 = UNTAG_TABLE + (8 << (64 - SHIFT));

/// The index of `pointer` in the tables.
pub const fn get_table_index(pointer: u64) -> usize {
    (pointer >> SHIFT) as usize
}

/// The tag that `pointer` carries.
pub const fn get_tag(pointer: u64) -> u8 {
    let alias = pointer.wrapping_sub(ALIASES) >> SHIFT;
    if alias < COUNT { alias as u8 } else { 0 }
}

/// `pointer` without its tag.
pub const fn strip_tag(pointer: u64) -> u64 {
    pointer - ((get_tag(pointer) as u64) << SHIFT)
}

/// Returns a tag to an address in alias 0.
pub const fn apply_tag(address: u64, tag: u8) -> u64 {
    address + ((tag as u64) << SHIFT)
}
