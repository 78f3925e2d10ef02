//! What each kind of report says. The callers are inside the runtime, and hold none of its locks.

mod race;
mod standard_library;
mod thread_report;

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::ffi::{CStr, c_int};

use prustsan_options::options;
use prustsan_platform::{Site, ThreadId, with_report_lock};
use prustsan_race_detector::lock_order::CycleEdge;
use prustsan_report::suppressions::Kind;
use prustsan_stack_depot::StackId;
use prustsan_threads::current_thread;
use prustsan_unwinder::{callers, unwind};

use crate::modules;
use crate::task::Task;

pub use race::{RACE_CACHE, report_races};
pub use thread_report::{MemoryLocation, ThreadReport};

/// The stack from `site`, to be shown later.
pub fn capture_stack(site: Site) -> StackId {
    callers::capture_stack(current_thread(), site, options().malloc_context_size)
}

/// What can be done wrong with a mutex.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Misuse {
    DoubleLock,
    BadUnlock,
    ReadLockWritten,
    ReadUnlockWritten,
    Invalid,
    DestroyLocked,
    HeldInWrongContext,
}

impl Misuse {
    fn get_names(self) -> (&'static str, &'static CStr) {
        match self {
            Misuse::DoubleLock => ("double lock of a mutex", c"mutex-double-lock"),
            Misuse::BadUnlock => {
                ("unlock of an unlocked mutex (or by a wrong thread)", c"mutex-bad-unlock")
            }
            Misuse::ReadLockWritten => {
                ("read lock of a write locked mutex", c"mutex-bad-read-lock")
            }
            Misuse::ReadUnlockWritten => {
                ("read unlock of a write locked mutex", c"mutex-bad-read-unlock")
            }
            Misuse::Invalid => (
                "use of an invalid mutex (e.g. uninitialized or destroyed)",
                c"mutex-invalid-access",
            ),
            Misuse::DestroyLocked => ("destroy of a locked mutex", c"locked-mutex-destroy"),
            Misuse::HeldInWrongContext => {
                ("mutex held in the wrong context", c"mutex-held-in-wrong-context")
            }
        }
    }
}

#[cold]
pub fn report_misuse(site: Site, address: usize, misuse: Misuse) {
    let is_enabled = match misuse {
        Misuse::DestroyLocked => options().report_destroy_locked,
        _ => options().report_mutex_bugs,
    };
    with_report_lock(|| {
        let (stack, (title, identifier)) = (unwind(site), misuse.get_names());
        if is_enabled && !modules::is_call_ignored(&stack) {
            let mut report = ThreadReport::new(title, identifier, Kind::Mutex);
            report.add_culprit("", stack);
            report.add_location(address);
            report.add_mutex(address);
            report.publish();
        }
    });
}

#[cold]
pub fn report_lock_order_inversion(cycle: &[CycleEdge]) {
    with_report_lock(|| {
        if cycle.iter().any(|edge| modules::is_call_ignored(edge.origin.taken_at.frames())) {
            return;
        }
        let title = "lock-order-inversion (potential deadlock)";
        let mut report = ThreadReport::new(title, c"lock-order-inversion", Kind::Deadlock);
        let names: Vec<String> = cycle.iter().map(|edge| report.add_mutex(edge.held)).collect();
        let cycle_text =
            cycle.iter().zip(&names).map(|(edge, name)| format!("{name} ({:#x}) => ", edge.held));
        let cycle_text: String = cycle_text.collect();
        report
            .add_line(format!("  Cycle in lock order graph: {cycle_text}{}", names[0]))
            .add_line("");
        for (index, CycleEdge { origin, .. }) in cycle.iter().enumerate() {
            let (held, taken) = (&names[index], &names[(index + 1) % names.len()]);
            let thread = report.add_thread(origin.thread);
            let text =
                format!("  Mutex {taken} acquired here while holding mutex {held} in {thread}:");
            report.add_culprit(text, origin.taken_at.frames().to_vec());
            if origin.held_at != StackId::NONE {
                let text = format!("  Mutex {held} previously acquired by the same thread here:");
                report.add_culprit(text, origin.held_at.frames().to_vec());
            }
        }
        if !options().second_deadlock_stack {
            report.add_line("  Hint: TSAN_OPTIONS=second_deadlock_stack=1 shows where the held ones were taken.");
            report.add_line("");
        }
        report.publish();
    });
}

/// One report for each stack that created any of these threads.
pub fn report_thread_leaks(threads: &[ThreadId]) {
    let mut by_stack: BTreeMap<StackId, Vec<ThreadId>> = BTreeMap::new();
    for &thread in threads.iter().filter(|_| options().report_thread_leaks) {
        by_stack
            .entry(
                prustsan_threads::thread::get_origin(thread)
                    .map_or(StackId::NONE, |origin| origin.stack),
            )
            .or_default()
            .push(thread);
    }
    for (stack, leaks) in by_stack {
        with_report_lock(|| {
            if modules::is_call_ignored(stack.frames()) {
                return;
            }
            let mut report = ThreadReport::new("thread leak", c"thread-leak", Kind::Thread);
            report.add_thread(leaks[0]);
            report.has_thread_culprits = true;
            if leaks.len() > 1 {
                report.add_line(format!(
                    "  {} threads from one call site were not joined.",
                    leaks.len()
                ));
                report.add_line("");
            }
            report.publish();
        });
    }
}

/// For a thread that ends. An annotation without its end has hidden every race since.
pub fn report_unended_ignores(task: &Task) {
    if task.ignoring + task.ignoring_order > 0 && task.ignoring_since != StackId::NONE {
        with_report_lock(|| {
            let title = "thread finished with ignores enabled";
            let mut report = ThreadReport::new(title, c"unended-ignore", Kind::Thread);
            let text = format!("  Ignore was enabled by {} at:", report.add_thread(task.id()));
            report.add_culprit(text, task.ignoring_since.frames().to_vec());
            report.publish();
        });
    }
}

#[cold]
pub fn report_signal_unsafe_call(site: Site) {
    if options().report_signal_unsafe {
        with_report_lock(|| {
            let title = "signal-unsafe call inside of a signal";
            let mut report = ThreadReport::new(title, c"signal-unsafe-call", Kind::Signal);
            report.add_culprit("", unwind(site));
            report.publish();
        });
    }
}

#[cold]
pub fn report_errno_clobber(signal: c_int, handler: usize) {
    if options().report_signal_unsafe {
        with_report_lock(|| {
            let title = "signal handler spoils errno";
            let mut report = ThreadReport::new(title, c"errno-in-signal-handler", Kind::Signal);
            // A stack holds return addresses, which lie just past the instructions that they name.
            report.add_culprit(
                format!("  Signal {signal} handler invoked at:"),
                [handler + 1].into(),
            );
            report.publish();
        });
    }
}
