//! The leak check: a conservative mark of the heap with every other thread stopped.

mod interface;
mod readable;
mod roots;
mod trace;
mod tracked_roots;

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::vec::Vec;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicUsize};

use prustsan_allocator::exemption::EXEMPT;
use prustsan_allocator::{Block, HEAP};
use prustsan_options::options;
use prustsan_platform::{Site, os, with_report_lock};
use prustsan_report::{Report, Severity, Tool, suppressions};
use prustsan_stack_depot::StackId;
use prustsan_symbolizer::Module;
use prustsan_threads::{stop_the_world, thread};
use prustsan_unwinder::LiveFrame;
use roots::Modules;
use trace::{Color, Tracer};

use crate::callers;

pub use roots::get_thread_area;
pub use tracked_roots::{
    TRACKED_ROOTS, on_mapped, on_thread_creating, on_thread_lost, on_thread_returned,
    on_thread_started, on_unmapping, release_thread_result,
};

static CHECK_COUNT: AtomicUsize = AtomicUsize::new(0);

/// Leaked blocks with one stack.
#[derive(Default)]
struct Leak {
    bytes: usize,
    /// Each one's address and size.
    blocks: Vec<(usize, usize)>,
}

pub fn at_exit() {
    if options().leak_check_at_exit {
        check_once(Site::current(), true);
    }
}

/// Leaks are not fatal here. The scanned stack includes the signal frame, with all the registers.
#[inline(never)]
pub fn check_on_signal() {
    let _frame = prustsan_platform::FrameGuard;
    check(Site::current(), false);
}

/// Runs the leak check, unless it has already run. Leaks are fatal, except at an exit with
/// `halt_on_error=0`.
fn check_once(site: Site, is_exiting: bool) {
    static IS_DONE: AtomicBool = AtomicBool::new(false);
    let is_fatal = options().fail_on_leaks
        && options().exitcode != 0
        && (options().halt_on_error || !is_exiting);
    if !IS_DONE.swap(true, Relaxed) && check(site, is_exiting) && is_fatal {
        crate::errors::exit_with_failure();
    }
}

/// Reports any leaks, and returns whether there were some. `site` is in the runtime.
fn check(site: Site, is_exiting: bool) -> bool {
    if !options().detect_leaks || interface::is_disabled() {
        return false;
    }
    with_report_lock(|| {
        let leaks = find_leaks(&find_first_live_frame(site, is_exiting));
        if !leaks.is_empty() {
            build_report(&leaks).print();
        }
        suppressions::print_used();
        !leaks.is_empty()
    })
}

/// The innermost frame of the program. Those of `exit` lie where `main` and its callees were, and
/// those that called `main` where the constructors were. Their unused slots would keep stale
/// pointers alive.
fn find_first_live_frame(site: Site, is_exiting: bool) -> LiveFrame {
    let to_frame = |stack| LiveFrame {
        return_address: site.pc,
        function: None,
        stack,
        registers: Default::default(),
    };
    let above_exit = is_exiting.then(|| callers::get_caller_of_libc(c"exit")).flatten();
    above_exit
        .map(|frame| {
            callers::get_outermost_frame_past_libc(&frame)
                .map_or(frame, |last| to_frame(last.stack))
        })
        .or_else(|| callers::get_caller(|frame| frame.stack.end == site.frame_base()))
        .unwrap_or(to_frame(site.frame..site.frame))
}

/// The leaks that are not suppressed, by whether they are indirect and by stack.
fn find_leaks(caller: &LiveFrame) -> BTreeMap<(bool, StackId), Leak> {
    let modules = Modules::list();
    // Matching a suppression reads symbols, for which a suspended thread could hold a lock. So it
    // is done between rounds, until no stack is new.
    let mut is_root = BTreeMap::new();
    loop {
        let (leaks, unclassified) = run_round(&modules, caller, &is_root);
        let mut any_root = false;
        for (stack, leak) in unclassified {
            let frames = stack.frames();
            let is_from_linker = options().use_ld_allocations
                && frames.get(1).is_some_and(|pc| modules.linker.contains(pc));
            let is_suppressed = is_from_linker
                || is_from_host(frames)
                || suppressions::matches_leak(frames, leak.blocks.len(), leak.bytes);
            any_root |= is_suppressed;
            is_root.insert(stack, is_suppressed);
        }
        if !any_root {
            return leaks;
        }
    }
}

/// Under `prustsan run`, whether no frame of an allocation's stack is in an instrumented module.
fn is_from_host(frames: &[usize]) -> bool {
    os::get_variable("PRUSTSAN_HOST").is_some()
        && !frames
            .iter()
            .skip(1)
            .filter_map(|&pc| Module::find(pc))
            .any(|module| prustsan_unwinder::instrumented::is_instrumented(module.range))
}

/// One round, in which blocks count as reachable if `is_root` is true for their stack. Returns all
/// leaks, and separately those whose stack is not in `is_root` yet.
fn run_round(
    modules: &Modules,
    caller: &LiveFrame,
    is_root: &BTreeMap<StackId, bool>,
) -> (BTreeMap<(bool, StackId), Leak>, BTreeMap<StackId, Leak>) {
    let world = stop_the_world::suspend_threads();
    let grown = HEAP.usage().grown;
    let heap = HEAP.range().start..HEAP.range().start + grown;
    let mut tracer = Tracer::new(Color::reachable(CHECK_COUNT.fetch_add(1, Relaxed)), heap);
    roots::mark_roots(&mut tracer, modules, &world, caller);
    tracer.mark_transitively();
    let (mut leaks, mut unclassified) = (BTreeMap::new(), BTreeMap::new());
    if tracer.marked_count == thread::get_allocation_totals().blocks {
        return (leaks, unclassified);
    }
    let is_unreachable = |block: &Block| !tracer.is_marked(*block);
    let mut unreachable: Vec<Block> = HEAP.iter_live_blocks(grown).filter(is_unreachable).collect();
    // A fork lost these threads' registers.
    let lost_threads: Vec<_> = TRACKED_ROOTS.lock().lost.iter().map(|thread| thread.id()).collect();
    for &block in &unreachable {
        if block.mark() & EXEMPT != 0
            || lost_threads.contains(&block.allocation().thread)
            || is_root.get(&block.allocation().stack) == Some(&true)
        {
            tracer.mark_block(block);
        }
    }
    tracer.mark_transitively();
    unreachable.retain(|&block| !tracer.is_marked(block));
    unreachable.iter().for_each(|&block| tracer.mark_indirect(block));
    for block in unreachable {
        let stack = block.allocation().stack;
        let leak = leaks.entry((Color::from_block(block) == Color::INDIRECT, stack)).or_default();
        let unclassified =
            (!is_root.contains_key(&stack)).then(|| unclassified.entry(stack).or_default());
        for leak in unclassified.into_iter().chain([leak]) {
            Leak::add(leak, block);
        }
        Color::NONE.apply_to(block);
    }
    (leaks, unclassified)
}

impl Leak {
    fn add(&mut self, block: Block) {
        self.bytes += block.size();
        self.blocks.push((block.start(), block.size()));
    }
}

fn build_report(leaks: &BTreeMap<(bool, StackId), Leak>) -> Report {
    let mut report =
        Report::new(Tool::Leak, Severity::Error, "memory leak", prustsan_report::LEAK_MESSAGE);
    report.add_line("");
    let mut sorted: Vec<_> = leaks.iter().collect();
    sorted.sort_by_key(|((is_indirect, _), leak)| (*is_indirect, core::cmp::Reverse(leak.bytes)));
    let shown_count = match options().max_leaks {
        0 => sorted.len(),
        max_count => max_count.min(sorted.len()),
    };
    for ((is_indirect, stack), leak) in &sorted[..shown_count] {
        let kind = if *is_indirect { "Indirect" } else { "Direct" };
        let title = format!(
            "{kind} leak of {} byte(s) in {} object(s) allocated from:",
            leak.bytes,
            leak.blocks.len()
        );
        report.add_culprit(title, stack.frames());
        if options().report_objects {
            report.add_line("Objects leaked above:");
            for (start, size) in &leak.blocks {
                report.add_line(format!("{start:#014x} ({size} bytes)"));
            }
            report.add_line("");
        }
    }
    if shown_count < sorted.len() {
        report.add_line(format!("Omitting {} more leak(s).", sorted.len() - shown_count));
    }
    let bytes: usize = leaks.values().map(|leak| leak.bytes).sum();
    let blocks: usize = leaks.values().map(|leak| leak.blocks.len()).sum();
    report.summary = Some(format!("{bytes} byte(s) leaked in {blocks} allocation(s)."));
    report
}
