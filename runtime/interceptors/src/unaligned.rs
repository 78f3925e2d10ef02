//! The unaligned accesses of `<sanitizer/common_interface_defs.h>`.

use prustsan_checker::Checker;
use prustsan_platform::{FrameGuard, Site};

use crate::checker;

macro_rules! define {
    ($($load:ident $store:ident $type:ty;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $load(pointer: *const $type) -> $type { unsafe {
            let _frame = FrameGuard;
            checker().read(Site::current(), pointer.addr(), size_of::<$type>());
            pointer.read_unaligned()
        }}

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $store(pointer: *mut $type, value: $type) { unsafe {
            let _frame = FrameGuard;
            checker().write(Site::current(), pointer.addr(), size_of::<$type>());
            pointer.write_unaligned(value);
        }}
    )*};
}

define! {
    __sanitizer_unaligned_load16 __sanitizer_unaligned_store16 u16;
    __sanitizer_unaligned_load32 __sanitizer_unaligned_store32 u32;
    __sanitizer_unaligned_load64 __sanitizer_unaligned_store64 u64;
}
