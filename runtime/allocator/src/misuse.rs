//! Invalid calls of the allocator.

use crate::{Block, Family};

/// A call that frees a pointer, and what it states about the block.
#[derive(Clone, Copy, Debug)]
pub struct Deallocation {
    pub family: Family,
    /// From a sized `delete`.
    pub size: Option<usize>,
    /// Zero if the call specifies none.
    pub alignment: usize,
}

impl Deallocation {
    pub const FREE: Deallocation =
        Deallocation { family: Family::Malloc, size: None, alignment: 0 };
}

/// An error in a pointer that is passed to the allocator.
#[derive(Clone, Copy, Debug)]
pub enum Misuse {
    DoubleFree,
    /// It is not the start of a block.
    BadFree,
    /// The block is live, but was allocated by another family of functions.
    Family(Block, Deallocation),
    /// The block is live, but its size or alignment differs from the one passed to `delete`.
    Type(Block, Deallocation),
    /// The block is live, and unchecked code has written just past its end.
    Overrun,
    /// The named function was passed a pointer that is not a live block.
    Query(&'static str),
}
