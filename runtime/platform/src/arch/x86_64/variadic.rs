//! Reading variable arguments. Rust's own list cannot step over a `long double`.

/// The ABI's `va_list`. Copying it is `va_copy`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct VaList {
    integer_offset: u32,
    float_offset: u32,
    stack: *const u8,
    registers: *const u8,
}

/// Where the six integer registers end in the saved area, and the eight vector ones after them.
const INTEGERS_END: u32 = 48;
const FLOATS_END: u32 = 176;

impl VaList {
    #[inline(always)]
    pub fn from_core(list: &mut core::ffi::VaList) -> *mut VaList {
        const { assert!(size_of::<core::ffi::VaList>() == size_of::<VaList>()) };
        core::ptr::from_mut(list).cast()
    }

    /// Steps over an argument, and says where it is.
    #[inline(always)]
    fn advance(&mut self, class: ArgumentClass) -> *const u8 {
        let (offset, step) = match class {
            ArgumentClass::Word if self.integer_offset < INTEGERS_END => {
                (&mut self.integer_offset, 8)
            }
            ArgumentClass::Double if self.float_offset < FLOATS_END => (&mut self.float_offset, 16),
            _ => {
                let size = if class == ArgumentClass::LongDouble { 16 } else { 8 };
                let pointer = self.stack.map_addr(|address| address.next_multiple_of(size));
                self.stack = pointer.wrapping_add(size);
                return pointer;
            }
        };
        let pointer = self.registers.wrapping_add(*offset as usize);
        *offset += step;
        pointer
    }
}

impl Arguments for VaList {
    #[inline(always)]
    unsafe fn next(&mut self, class: ArgumentClass) -> usize {
        unsafe {
            let pointer = self.advance(class);
            if class == ArgumentClass::Word { pointer.cast::<usize>().read() } else { 0 }
        }
    }
}

/// How an argument is passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgumentClass {
    /// An integer or a pointer.
    Word,
    Double,
    LongDouble,
}

/// A call's variable arguments.
pub trait Arguments: Copy {
    /// Steps over an argument, and returns its value if it is a word.
    ///
    /// # Safety
    /// The call has a next argument of this class.
    unsafe fn next(&mut self, class: ArgumentClass) -> usize;
}
