//! The roots of the search for reachable blocks.

use alloc::vec::Vec;
use core::ops::Range;

use prustsan_dynamic_linker::real;
use prustsan_options::options;
use prustsan_platform::arch::{self, STACK_RED_ZONE};
use prustsan_platform::{ThreadId, modules};
use prustsan_threads::pending::PENDING_THREADS;
use prustsan_threads::stop_the_world::StoppedWorld;
use prustsan_threads::thread::{self, Thread};
use prustsan_unwinder::LiveFrame;

use super::TRACKED_ROOTS;
use super::trace::Tracer;
use crate::frames::FakeStack;

/// A snapshot of the dynamic linker's state. Taking it needs a lock, so it precedes the suspension
/// of threads.
#[derive(Default)]
pub struct Modules {
    data: Vec<Range<usize>>,
    /// The size of static thread-local storage, with its surplus, below a `pthread_t`, and that of
    /// the control block above it.
    thread_area: (usize, usize),
    pub linker: Range<usize>,
}

impl Modules {
    pub fn list() -> Modules {
        let mut list = Modules { thread_area: get_thread_area(), ..Modules::default() };
        modules::for_each(|module| {
            for (range, flags) in module.segments() {
                if flags & libc::PF_W != 0 {
                    list.data.push(range);
                } else if range.contains(&(__tls_get_addr as *const () as usize)) {
                    list.linker = range;
                }
            }
        });
        list
    }
}

unsafe extern "C" {
    fn __tls_get_addr();
}

/// glibc exposes these sizes to debuggers and sanitizers through private symbols.
pub fn get_thread_area() -> (usize, usize) {
    let (mut total, mut alignment) = (0, 0);
    // SAFETY: the symbols have had these types since glibc 2.27.
    unsafe {
        let control = real::find_next_definition(c"_thread_db_sizeof_pthread");
        let control = control
            .map_or(arch::THREAD_CONTROL_BLOCK_SIZE, |address| *(address as *const u32) as usize);
        let get_tls_info: Option<extern "C" fn(&mut usize, &mut usize)> = core::mem::transmute(
            real::find_next_definition(c"_dl_get_tls_static_info").unwrap_or(0),
        );
        get_tls_info.inspect(|get_tls_info| get_tls_info(&mut total, &mut alignment));
        arch::split_thread_area(total, control)
    }
}

/// Marks the blocks that the roots point to. `caller` is this thread's innermost frame to scan.
pub fn mark_roots(
    tracer: &mut Tracer,
    modules: &Modules,
    world: &StoppedWorld,
    caller: &LiveFrame,
) {
    let (options, tracked) = (options(), TRACKED_ROOTS.lock());
    let sets: [(bool, &mut dyn Iterator<Item = &Range<usize>>); 3] = [
        (options.use_globals, &mut modules.data.iter()),
        (options.use_root_regions, &mut tracked.regions.iter()),
        (options.use_mappings, &mut tracked.mappings.iter()),
    ];
    for (_, ranges) in sets.into_iter().filter(|(is_used, _)| *is_used) {
        ranges.for_each(|range| tracer.mark_from_range(range.clone()));
    }
    tracked.results.values().for_each(|&result| tracer.mark_from_value(result));
    PENDING_THREADS.lock().values().for_each(|starting| tracer.mark_from_value(starting.argument));

    let records = thread::iter_records();
    let record = |os_id| {
        records
            .iter()
            .copied()
            .filter(|thread| thread.os_id() == os_id)
            .max_by_key(|thread| thread.id())
    };
    if options.use_registers {
        caller.registers.iter().for_each(|&value| tracer.mark_from_value(value));
    }
    mark_thread_roots(tracer, modules, thread::current(), Some(caller.stack.start));
    for suspended in world.threads() {
        let context = suspended.context();
        for registers in context
            .iter()
            .flat_map(|context| context.saved_registers())
            .filter(|_| options.use_registers)
        {
            tracer.mark_from_range(registers);
        }
        mark_thread_roots(
            tracer,
            modules,
            record(suspended.os_id),
            context.map(|context| context.stack_pointer() - STACK_RED_ZONE),
        );
    }
    tracked.lost.iter().for_each(|&thread| mark_thread_roots(tracer, modules, Some(thread), None));
}

fn mark_thread_roots(
    tracer: &mut Tracer,
    modules: &Modules,
    thread: Option<&Thread>,
    stack_pointer: Option<usize>,
) {
    /// How much to scan of a stack whose end is unknown.
    const FALLBACK_STACK_SIZE: usize = 64 << 10;
    let Some(thread) = thread else {
        return stack_pointer
            .into_iter()
            .for_each(|pointer| tracer.mark_from_range(pointer..pointer + FALLBACK_STACK_SIZE));
    };
    let (below, above) = modules.thread_area;
    let storage = thread.handle() - below..thread.handle() + above;
    if options().use_tls {
        tracer.mark_from_range(storage.clone());
    }
    if !options().use_stacks {
        return;
    }
    let mut own = thread.own_stack.get();
    if thread.id() != ThreadId::MAIN && own.contains(&storage.start) {
        own.end = storage.start;
    }
    match stack_pointer {
        Some(pointer) if own.contains(&pointer) => {
            tracer.mark_from_range(if crate::frames::fibers::may_be_nested() {
                own
            } else {
                pointer..own.end
            });
        }
        // The thread is on a fiber or in a signal handler, so the live extent of its own stack is
        // unknown.
        _ => {
            tracer.mark_from_range(own);
            if let Some(pointer) = stack_pointer {
                let tracked = [thread.stack.get(), thread.signal_stack.get()]
                    .into_iter()
                    .find(|stack| stack.contains(&pointer));
                tracer.mark_from_value(pointer);
                tracer.mark_from_range(
                    pointer..tracked.map_or((pointer | (arch::PAGE - 1)) + 1, |stack| stack.end),
                );
            }
        }
    }
    for frame in FakeStack::for_thread(thread)
        .into_iter()
        .flat_map(|rings| rings.iter_live_frames(thread, stack_pointer.unwrap_or(0)))
    {
        tracer.mark_from_range(frame);
    }
}
