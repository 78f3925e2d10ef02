//! The shadow of address and hwaddress mode.
//!
//! One cell describes one granule. Its low byte encodes the object's extent as `MAX_EXTENT -
//! min(MAX_EXTENT, addressable bytes from the granule's start)`. Zero-initialized shadow thus
//! allows everything, and one load decides any access of up to [`Geometry::max_check_size`] bytes,
//! aligned or not, exactly:
//!
//! ```text
//! cell + address % granule + size <= MAX_EXTENT
//! ```
//!
//! A granule with no addressable byte holds a [`Poison`], which exceeds `MAX_EXTENT` and so fails
//! every check. In hwaddress mode the cell's high byte is the memory's tag, and the check applies
//! to `cell ^ (pointer tag << 8)`.
//!
//! A cell may understate the extent beyond its own granule. After a failed inline check, the
//! runtime therefore checks every granule.

/// The cell for address zero.
///
/// The shadow's own cells cannot be read, so that testing a wild pointer into it faults. The
/// exception is the cell for this address, which is poison.
pub const OFFSET: u64 = crate::memory_map::SHADOW_OFFSET;
/// Both geometries spend one byte of shadow on `1 << SCALE` bytes of memory.
pub const SCALE: u32 = 3;
/// The maximum extent that one cell can encode, in bytes from the start of its granule.
pub const MAX_EXTENT: u64 = 128;

/// How much memory a cell describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    /// Bytes of memory for each cell. Objects start on a granule.
    pub granule: u64,
}

impl Geometry {
    /// One byte for each 8 bytes.
    pub const UNTAGGED: Geometry = Geometry { granule: 8 };
    /// An encoded extent and a tag for each 16 bytes.
    pub const TAGGED: Geometry = Geometry { granule: 16 };

    pub const fn cell_bytes(self) -> u64 {
        self.granule >> SCALE
    }

    pub const fn is_tagged(self) -> bool {
        self.cell_bytes() == 2
    }

    /// Where the cell for an untagged address is.
    pub const fn cell_address(self, address: u64) -> u64 {
        address / self.granule * self.cell_bytes() + OFFSET
    }

    /// The most bytes that one test passes deep inside an object, whatever the alignment.
    pub const fn max_check_size(self) -> u64 {
        MAX_EXTENT - self.granule
    }
}

/// The cell of a granule at whose start `remaining` (at least 1) bytes of its object are left.
pub const fn encode_extent(remaining: u64) -> u8 {
    MAX_EXTENT.saturating_sub(remaining) as u8
}

/// Why no byte of a granule is addressable. Adding an offset within a granule never carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Poison {
    HeapRedzone = 0xa1,
    Freed = 0xa2,
    ArrayCookie = 0xa3,
    StackRedzone = 0xb1,
    AllocaRedzone = 0xb2,
    AfterScope = 0xb3,
    AfterReturn = 0xb4,
    GlobalRedzone = 0xc1,
    NotInitialized = 0xc2,
    ByUser = 0xd1,
    Container = 0xd2,
    IntraObject = 0xd3,
}

impl Poison {
    const ALL: [Poison; 12] = [
        Poison::HeapRedzone,
        Poison::Freed,
        Poison::ArrayCookie,
        Poison::StackRedzone,
        Poison::AllocaRedzone,
        Poison::AfterScope,
        Poison::AfterReturn,
        Poison::GlobalRedzone,
        Poison::NotInitialized,
        Poison::ByUser,
        Poison::Container,
        Poison::IntraObject,
    ];

    pub fn from_byte(byte: u8) -> Option<Poison> {
        Poison::ALL.into_iter().find(|poison| *poison as u8 == byte)
    }
}
