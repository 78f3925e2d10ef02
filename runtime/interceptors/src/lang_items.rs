//! What Rust needs of a program that has no standard library.

use prustsan_platform::internal_allocator::InternalAllocator;

#[global_allocator]
static ALLOCATOR: InternalAllocator = InternalAllocator;

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    prustsan_report::fatal!("internal error: {info}")
}

// The prebuilt `core` and `alloc` name a personality routine. Nothing unwinds through them.
core::arch::global_asm!(
    ".pushsection .text.rust_eh_personality,\"ax\",@progbits",
    ".weak rust_eh_personality",
    ".hidden rust_eh_personality",
    "rust_eh_personality:",
    prustsan_platform::trap_instruction!(),
    ".popsection",
);
