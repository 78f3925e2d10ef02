//! The functions that address and hwaddress mode's code calls. Pointers to check keep their tags.
//!
//! Those marked *pushed* are called from inline assembly, which pushes two words in order, on a
//! stack of any alignment. The callee pops them, and changes only the flags and, for a result, `rax`.
//! To the compiler this is no call, so a cold path costs the hot one no register and no prologue.

/// An access's size and kind in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Access(pub u64);

impl Access {
    const WRITE: u64 = 1;
    const RECOVER: u64 = 2;
    pub const SIZE_SHIFT: u32 = 2;

    /// `recover`: the code was built with `-fsanitize-recover`.
    pub const fn new(size: u64, is_write: bool, recover: bool) -> Access {
        let write = if is_write { Access::WRITE } else { 0 };
        let recover = if recover { Access::RECOVER } else { 0 };
        Access(size << Access::SIZE_SHIFT | write | recover)
    }

    pub const fn size(self) -> u64 {
        self.0 >> Access::SIZE_SHIFT
    }

    pub const fn is_write(self) -> bool {
        self.0 & Access::WRITE != 0
    }

    pub const fn may_recover(self) -> bool {
        self.0 & Access::RECOVER != 0
    }
}

/// `ptr (ptr, Access)`: reports the access if it is bad, which an empty one never is. Returns the
/// untagged pointer.
pub const CHECK: &str = "__prustsan_check";
/// Pushed: the same, with no result.
pub const CHECK_PUSHED: &str = "__prustsan_check_pushed";
/// Pushed, `void (ptr to, i64 from | size << OVERLAP_SIZE_SHIFT)`: reports a short copy whose
/// ranges overlap, unless they are the same.
pub const OVERLAP: &str = "__prustsan_overlap";
pub const OVERLAP_SIZE_SHIFT: u32 = 56;
/// Pushed, `i64 (ptr, i64 size)`: is the whole range addressable? Takes any arguments. It may
/// answer no for a range that wraps or is absurdly long, and never reports.
pub const IS_CLEAR: &str = "__prustsan_is_clear_pushed";
/// `i64 (ptr, i64 max_length)`: how many consecutive bytes from the pointer are addressable, or zero if
/// that is more than about `max_length`. Takes any arguments, and never reports.
pub const FIND_EXTENT: &str = "__prustsan_find_extent";
/// Pushed, `i64 (ptr object, ptr)`, for a pointer outside the result of `malloc` or `new`: should only
/// the shadow decide? A replaced allocator may own that byte if `object` is part of a heap block that also
/// holds it, or is not in the heap. If `object` is freed, the pointer may be rebased to its reallocation.
pub const IS_EXEMPT_FROM_BOUNDS: &str = "__prustsan_is_exempt_from_bounds_pushed";
/// `void (ptr, Access, ptr object, i64 object_size, ptr name)`: reports an access that leaves the
/// object which the compiler knows it is based on. `name` is a C string for a local, else null.
/// It returns only if the access may recover.
pub const OUT_OF_BOUNDS: &str = "__prustsan_out_of_bounds";

/// Checked forms with libc's signatures. `memcpy` allows equal pointers, as LLVM's does.
pub const MEMCPY: &str = "__prustsan_memcpy";
pub const MEMMOVE: &str = "__prustsan_memmove";
pub const MEMSET: &str = "__prustsan_memset";

/// Pushed, `ptr (i64 class, i64 unused)`: a free frame, with the cursor moved past it, or null.
pub const ALLOCATE_FRAME: &str = "__prustsan_take_frame_pushed";
/// `void (ptr, i64 size)`: makes a large local addressable, under the pointer's tag.
pub const MARK_OBJECT: &str = "__prustsan_mark_object";
/// `void (ptr, i64 size, i8 cell)`: fills the shadow of whole granules, under the pointer's tag.
pub const FILL_SHADOW: &str = "__prustsan_fill_shadow";
/// `void (ptr, i64 size)`: marks a dynamic alloca. The caller left `ALLOCA_REDZONE` bytes before
/// it, and as many after its size rounded up to `ALLOCA_REDZONE`.
pub const MARK_ALLOCA: &str = "__prustsan_mark_alloca";
/// `void (ptr low, ptr high)`: clears the shadow of a stack range that is being popped.
pub const CLEAR_STACK: &str = "__prustsan_clear_stack";
/// `void ()`: called before a call that does not return, and so may discard frames.
pub const LEAVE_FRAMES: &str = "__prustsan_leave_frames";

/// `void (ptr begin, ptr end)`, for an array of `Global`. A repeated call has no effect.
pub const REGISTER_GLOBALS: &str = "__prustsan_register_globals";
pub const UNREGISTER_GLOBALS: &str = "__prustsan_unregister_globals";
/// `void (ptr start, i64 size, i64 padded_size, ptr name, ptr location)`, with the calling thread's
/// copy of a thread-local variable, and `void (ptr location)`.
pub const REGISTER_THREAD_LOCAL: &str = "__prustsan_register_thread_local";
pub const UNREGISTER_THREAD_LOCAL: &str = "__prustsan_unregister_thread_local";
/// `void (ptr unit)` and `void ()`, around a unit's dynamic initializers.
pub const BEFORE_INITIALIZERS: &str = "__prustsan_before_initializers";
pub const AFTER_INITIALIZERS: &str = "__prustsan_after_initializers";

/// `void (ptr, ptr)`, in address mode: reports two pointers that are not into one object.
pub const COMPARISON: &str = "__sanitizer_ptr_cmp";
pub const DIFFERENCE: &str = "__sanitizer_ptr_sub";
