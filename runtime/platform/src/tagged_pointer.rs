//! Pointers that may carry a tag.

use core::fmt;
use core::ops::{Add, Sub};

use prustsan_abi::tag;

/// A pointer as the program holds it in hwaddress mode. A plain `usize` is an untagged address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct TaggedPointer(usize);

impl TaggedPointer {
    /// Unless `tag` is 0, `address` must be [taggable](Self::is_taggable) for the result to be valid.
    #[inline(always)]
    pub const fn new(address: usize, tag: u8) -> TaggedPointer {
        TaggedPointer(tag::apply_tag(address as u64, tag) as usize)
    }

    #[inline(always)]
    pub const fn untagged(address: usize) -> TaggedPointer {
        TaggedPointer::new(address, 0)
    }

    #[inline(always)]
    pub const fn from_bits(bits: usize) -> TaggedPointer {
        TaggedPointer(bits)
    }

    #[inline(always)]
    pub const fn to_bits(self) -> usize {
        self.0
    }

    #[inline(always)]
    pub const fn tag(self) -> u8 {
        tag::get_tag(self.0 as u64)
    }

    #[inline(always)]
    pub const fn address(self) -> usize {
        tag::strip_tag(self.0 as u64) as usize
    }

    /// Whether it has no tag, and points to memory that can have one.
    #[inline(always)]
    pub const fn is_taggable(self) -> bool {
        (self.0 as u64).wrapping_sub(tag::ALIASES) < tag::ALIAS_SIZE
    }
}

impl Add<usize> for TaggedPointer {
    type Output = TaggedPointer;

    #[inline(always)]
    fn add(self, offset: usize) -> TaggedPointer {
        TaggedPointer(self.0.wrapping_add(offset))
    }
}

/// The distance between two pointers with the same tag.
impl Sub for TaggedPointer {
    type Output = usize;

    #[inline(always)]
    fn sub(self, origin: TaggedPointer) -> usize {
        self.0.wrapping_sub(origin.0)
    }
}

impl fmt::LowerHex for TaggedPointer {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tag_and_address_round_trip() {
        let address = tag::ALIASES as usize + 0x1230;
        for tag in 0..=u8::MAX {
            let pointer = TaggedPointer::new(address, tag) + 8;
            assert_eq!((pointer.address(), pointer.tag()), (address + 8, tag));
            assert_eq!(pointer.is_taggable(), tag == 0);
        }
        assert_eq!(TaggedPointer::from_bits(0x1230).tag(), 0);
    }
}
