//! Where in its word a field may be.

use crate::llvm::KnownBits;

#[derive(Clone, Copy, Debug)]
pub struct FieldPosition {
    pub word_size: u64,
    pub field_size: u64,
    lowest_offset: u64,
    highest_offset: u64,
}

impl FieldPosition {
    pub fn new(word_size: u64, field_size: u64, alignment: u64, known: KnownBits) -> FieldPosition {
        let possible = (word_size - 1) & !(alignment - 1);
        let (lowest_offset, highest_offset) = (known.ones & possible, !known.zeros & possible);
        FieldPosition { word_size, field_size, lowest_offset, highest_offset }
    }

    /// Settles on an offset that is likely, unless the field cannot be there.
    pub fn with_offset(self, offset: u64) -> FieldPosition {
        let is_consistent = offset & self.lowest_offset == self.lowest_offset
            && offset | self.highest_offset == self.highest_offset;
        if is_consistent {
            FieldPosition { lowest_offset: offset, highest_offset: offset, ..self }
        } else {
            self
        }
    }

    pub fn offset(self) -> Option<u64> {
        (self.lowest_offset == self.highest_offset).then_some(self.lowest_offset)
    }

    pub fn may_cross_words(self) -> bool {
        self.highest_offset + self.field_size > self.word_size
    }
}
