//! The fixed addresses of each target and mode.
//!
//! On x86-64:
//!
//! | From | Address mode | Hwaddress mode | Thread mode | Address and thread |
//! |---|---|---|---|---|
//! | `0x7ffe_0000` | | tag tables | | |
//! | `0x7fff_8000` | shadow, 16 TiB | shadow, 16 TiB | shadow planes, then the heap | shadow, 16 TiB |
//! | `0x1000_8000_0000` | | | | shadow planes, then the heap |
//! | `0x3000_0000_0000` | | 256 aliases of the heap | | |
//! | `0x5000_0000_0000` | heap, 1 TiB | | | |

pub use x86_64::*;

mod x86_64 {
    use core::ops::Range;

    /// The end of the address space that a program gets without asking for more.
    pub const ADDRESS_LIMIT: u64 = 1 << 47;
    /// The start of the shadow in every mode. Small enough to be an instruction's displacement.
    pub const SHADOW_OFFSET: u64 = 0x7fff_8000;
    /// The start of thread mode's shadow where it follows address mode's. It is aligned to a huge
    /// page, so that the cells of one chunk of the heap can be discarded without splitting one.
    pub const SECOND_SHADOW_OFFSET: u64 = 0x1000_8000_0000;
    /// Address mode's heap, clear of executables and of the kernel's own choice of mappings.
    pub const ADDRESS_HEAP: Range<u64> = 0x5000_0000_0000..0x5100_0000_0000;
    /// Hwaddress mode's first alias of the heap.
    pub const HEAP_ALIASES: u64 = 0x3000_0000_0000;
    /// Hwaddress mode's tags take address bits 36 to 43.
    pub const TAG_SHIFT: u32 = 36;
    /// Hwaddress mode's tag tables, which end at the shadow.
    pub const TAG_TABLES: u64 = 0x7ffe_0000;
}
