//! The heap profile, which libFuzzer prints when a run exceeds its memory limit.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::cmp::Reverse;

use prustsan_allocator::HEAP;
use prustsan_platform::with_report_lock;
use prustsan_report::{print, print_stack};
use prustsan_stack_depot::StackId;
use prustsan_threads::stop_the_world;

#[derive(Clone, Copy, Default)]
struct StackUsage {
    bytes: usize,
    blocks: usize,
}

/// The live blocks by allocation stack, in descending order of bytes.
fn collect_usage_by_stack() -> Vec<(StackId, StackUsage)> {
    let _world = stop_the_world::suspend_threads();
    let mut usages: BTreeMap<StackId, StackUsage> = BTreeMap::new();
    for block in HEAP.iter_live_blocks(HEAP.usage().grown) {
        let usage = usages.entry(block.allocation().stack).or_default();
        usage.bytes += block.size();
        usage.blocks += 1;
    }
    let mut usages = Vec::from_iter(usages);
    usages.sort_by_key(|(_, usage)| Reverse(usage.bytes));
    usages
}

#[unsafe(no_mangle)]
extern "C" fn __sanitizer_print_memory_profile(top_percent: usize, max_stacks: usize) {
    with_report_lock(|| {
        let usages = collect_usage_by_stack();
        let bytes: usize = usages.iter().map(|(_, usage)| usage.bytes).sum();
        let blocks: usize = usages.iter().map(|(_, usage)| usage.blocks).sum();
        print(format_args!(
            "Live Heap Allocations: {bytes} bytes in {blocks} chunks; \
             showing top {top_percent}% (at most {max_stacks} unique contexts)\n"
        ));
        let to_percent = |part: usize| part * 100 / bytes.max(1);
        let mut printed_bytes = 0;
        for (stack, StackUsage { bytes, blocks }) in usages.into_iter().take(max_stacks) {
            print(format_args!(
                "{bytes} byte(s) ({}%) in {blocks} allocation(s)\n",
                to_percent(bytes)
            ));
            print_stack(stack.frames());
            printed_bytes += bytes;
            if to_percent(printed_bytes) > top_percent {
                break;
            }
        }
    });
}
