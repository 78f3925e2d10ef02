//! Globals with redzones.

use crate::frame::RelativePointer;

/// One global. Redzones and object together start and end on a granule, as does the left redzone.
#[repr(C)]
pub struct Global {
    /// The object in this module, even if another module's definition preempts it.
    pub start: usize,
    pub size: u64,
    pub left_redzone: u32,
    pub right_redzone: u32,
    /// A C string: the symbol's name, possibly mangled, or `<string literal>`.
    pub name: RelativePointer,
    /// A C string: the translation unit. Its address identifies the unit.
    pub unit: RelativePointer,
    /// Zero when unknown.
    pub line: u32,
    pub flags: u32,
    /// A writable byte that all definitions of this name share, or null if the language allows
    /// several definitions or the name is local.
    pub odr_indicator: *mut u8,
}

/// A [`Global::flags`] bit: a C++ initializer sets the value at run time.
pub const DYNAMICALLY_INITIALIZED: u32 = 1;
