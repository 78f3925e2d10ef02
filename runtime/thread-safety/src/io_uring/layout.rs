//! The structures of `<linux/io_uring.h>` and `<liburing.h>`.

use core::ffi::c_int;

pub const SETUP_SQE128: u32 = 1 << 10;
pub const SETUP_CQE32: u32 = 1 << 11;
pub const SETUP_NO_SQARRAY: u32 = 1 << 16;
/// `IORING_SETUP_CQE_MIXED` and `IORING_SETUP_SQE_MIXED`.
pub const SETUP_MIXED_SIZES: u32 = 3 << 18;

pub const OFFSET_SQ_RING: usize = 0;
pub const OFFSET_CQ_RING: usize = 0x800_0000;
pub const OFFSET_SQES: usize = 0x1000_0000;

pub const SQE_FIXED_FILE: u8 = 1;
pub const CQE_MORE: u32 = 1 << 1;

/// `WRITEV`, `WRITE_FIXED`, `SENDMSG`, `CONNECT`, `WRITE`, `SEND`, `SHUTDOWN`, `MSG_RING`, `SEND_ZC`,
/// `SENDMSG_ZC` and `WRITEV_FIXED`.
pub const SENDING_OPCODES: [u8; 11] = [2, 5, 9, 16, 23, 26, 34, 40, 47, 48, 61];
/// `READV`, `READ_FIXED`, `POLL_ADD`, `RECVMSG`, `ACCEPT`, `READ`, `RECV`, `READ_MULTISHOT`,
/// `EPOLL_WAIT` and `READV_FIXED`.
pub const RECEIVING_OPCODES: [u8; 10] = [1, 4, 6, 10, 13, 22, 27, 49, 59, 60];
pub const CLOSE_OPCODE: u8 = 19;

/// `struct io_uring_params`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Parameters {
    pub sq_entries: u32,
    pub cq_entries: u32,
    pub flags: u32,
    _to_sq_tail: [u32; 8],
    pub sq_tail_offset: u32,
    _to_sq_array: [u32; 4],
    pub sq_array_offset: u32,
    _to_cq_tail: [u32; 4],
    pub cq_tail_offset: u32,
    _to_cqes: [u32; 3],
    pub cqes_offset: u32,
}

/// `struct io_uring_sqe`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Submission {
    pub opcode: u8,
    pub flags: u8,
    pub descriptor: c_int,
    _operands: [u64; 3],
    pub user_data: u64,
    _buffer_index_and_personality: u32,
    /// Not zero if a close is of a registered file.
    pub file_index: u32,
    _more_operands: [u64; 2],
}

/// `struct io_uring_cqe`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Completion {
    pub user_data: u64,
    pub result: i32,
    pub flags: u32,
}

/// liburing's `struct io_uring`.
#[repr(C)]
pub struct LibraryRing {
    _to_sq_entries: [usize; 3],
    pub sq_entries: *const u32,
    _to_sqes: [usize; 3],
    pub sqes: usize,
    _sqe_head: u32,
    /// The end of the entries that the program has taken, which the next submission passes on.
    pub sqe_tail: u32,
    _to_cq_tail: [usize; 5],
    pub cq_tail: usize,
    _cq_mask: usize,
    pub cq_entries: *const u32,
    _to_cqes: [usize; 2],
    pub cqes: usize,
    _to_flags: [usize; 4],
    pub flags: u32,
    pub descriptor: c_int,
}
