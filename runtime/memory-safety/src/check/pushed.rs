//! The entries that optimized code calls from its cold paths.

use prustsan_abi::entry::OVERLAP_SIZE_SHIFT;
use prustsan_platform::arch::preserve_vector_registers;
use prustsan_platform::{Site, TaggedPointer, pushed};

use crate::errors;

pushed!("__prustsan_check_pushed" => super::check);
pushed!("__prustsan_is_clear_pushed" => returning super::is_addressable);
pushed!("__prustsan_is_exempt_from_bounds_pushed" => returning super::is_exempt_from_bounds);
pushed!("__prustsan_overlap" => check_overlap);

extern "C" fn check_overlap(to: usize, source: usize, site: Site) -> usize {
    let (from, size) = (source % (1 << OVERLAP_SIZE_SHIFT), source >> OVERLAP_SIZE_SHIFT);
    if to != from {
        let operands = [to, from].map(|bits| (TaggedPointer::from_bits(bits), size));
        preserve_vector_registers(|| errors::report_overlap(site, "memcpy", operands));
    }
    0
}
