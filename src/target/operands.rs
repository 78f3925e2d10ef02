//! How a target describes the memory operands of an intrinsic. Operands are named by their index.

/// The index of the pointer, the size in bytes, and whether the access is a write.
pub type FixedOperand = (u32, u64, bool);

/// How the address of each lane is computed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Addressing {
    #[default]
    Consecutive,
    /// Only enabled lanes occupy memory: an expanding load or a compressing store.
    Packed,
    /// The pointer operand is a vector.
    Pointers,
    /// The pointer plus a sign-extended lane of `indices` times `scale`.
    Indexed { indices: u32, scale: u32 },
    /// Lanes are `stride` bytes apart.
    Strided { stride: u32 },
}

/// The operands of a vector intrinsic whose lanes are enabled or addressed individually.
#[derive(Clone, Copy, Debug, Default)]
pub struct VectorOperands {
    pub pointer: u32,
    /// The stored value. `None` for a load.
    pub data: Option<u32>,
    /// Enables lanes by the top bit of each of its lanes, or by each bit of an integer.
    pub mask: u32,
    pub addressing: Addressing,
    /// The explicit vector length of `llvm.vp.*`.
    pub length: Option<u32>,
    /// The number of lanes and their size in memory, where they differ from those of the data's type.
    pub lane_count: Option<u32>,
    pub lane_size: Option<u64>,
}

impl VectorOperands {
    pub fn load(pointer: u32, mask: u32, addressing: Addressing) -> VectorOperands {
        VectorOperands { pointer, mask, addressing, ..Default::default() }
    }

    pub fn store(pointer: u32, data: u32, mask: u32, addressing: Addressing) -> VectorOperands {
        VectorOperands { data: Some(data), ..VectorOperands::load(pointer, mask, addressing) }
    }
}
