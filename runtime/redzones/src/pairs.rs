//! `-fsanitize=pointer-compare` and `pointer-subtract`: two pointers must be into one object.

use alloc::format;

use prustsan_abi::shadow::Poison;
use prustsan_allocator::HEAP;
use prustsan_memory_safety::errors::{self, Object, ReportBuilder};
use prustsan_memory_safety::shadow;
use prustsan_options::options;
use prustsan_platform::{Site, TaggedPointer};
use prustsan_report::{Operand, Report};
use prustsan_unwinder::unwind;

use crate::find_first_invalid;

/// How far from each pointer the search for a redzone between them goes.
const MAX_SEARCH_DISTANCE: usize = 1 << 20;

#[unsafe(no_mangle)]
extern "C" fn __sanitizer_ptr_cmp(first: usize, second: usize) {
    check_pair(Site::caller(), first, second);
}

#[unsafe(no_mangle)]
extern "C" fn __sanitizer_ptr_sub(first: usize, second: usize) {
    check_pair(Site::caller(), first, second);
}

#[inline(always)]
fn check_pair(site: Site, first: usize, second: usize) {
    let (low, high) = (first.min(second), first.max(second));
    let level = if low == 0 { 2 } else { 1 };
    if options().detect_invalid_pointer_pairs >= level && low != high && !is_same_object(low, high)
    {
        report_invalid_pair(site, first, second);
    }
}

/// `high` may be just past the end.
fn is_same_object(low: usize, high: usize) -> bool {
    if HEAP.range().contains(&low) || HEAP.range().contains(&high) {
        return HEAP.find_live_block(low).is_some_and(|block| high <= block.range().end);
    }
    if !shadow().has_cell(low) || !shadow().has_cell(high) {
        // Nothing is known about integers that were cast to pointers.
        return true;
    }
    let length = (high - low).min(MAX_SEARCH_DISTANCE);
    high <= shadow().get_limit(low)
        && !contains_boundary(low, low + length)
        && !contains_boundary(high - length, high)
}

/// Whether some object ends between `from` and `end`. Poison within an object is no boundary.
fn contains_boundary(mut from: usize, end: usize) -> bool {
    if shadow().is_addressable(TaggedPointer::untagged(from), end - from) {
        return false;
    }
    while let Some(invalid) = find_first_invalid(from..end) {
        use Poison::*;
        if let Some(StackRedzone | AllocaRedzone | AfterScope | AfterReturn | GlobalRedzone) =
            shadow().find_poison(invalid)
        {
            return true;
        }
        from = (invalid + 1).next_multiple_of(shadow().granule()).min(end);
    }
    false
}

#[cold]
#[inline(never)]
fn report_invalid_pair(site: Site, first: usize, second: usize) {
    errors::run_report(|| {
        let kind = "invalid-pointer-pair";
        let mut builder = ReportBuilder::new(Report::error(
            kind,
            format!("{kind}: {first:#014x} {second:#014x}"),
        ));
        builder.report.add_culprit("", &unwind(site));
        for (operand, pointer) in [(Operand::First, first), (Operand::Second, second)] {
            builder.report.set_operand(operand, pointer, 0);
            let pointer = TaggedPointer::from_bits(pointer);
            builder.describe_address(pointer, &Object::find(pointer));
        }
        builder.finish().print_recoverable();
    });
}
