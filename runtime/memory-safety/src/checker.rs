//! Applies a process's events to the shadow and to the leak check.

use alloc::format;
use alloc::vec::Vec;
use core::ffi::c_int;
use core::ops::Range;

use prustsan_allocator::{HEAP, Misuse};
use prustsan_checker::Checker;
use prustsan_options::options;
use prustsan_platform::exit_barrier::delay_exit;
use prustsan_platform::mapping::{MapRequest, MappingSource};
use prustsan_platform::os::Errno;
use prustsan_platform::sync::ForkLock;
use prustsan_platform::{Site, TaggedPointer, ThreadId, arch, critical_section};
use prustsan_report::{Report, Tool, fatal};
use prustsan_threads::thread::{self, Thread};

use crate::errors::{self, Object, ReportBuilder};
use crate::frames::fibers;
use crate::{check, frames, globals, leaks, shadow, thread_locals};

/// Checks accesses against the shadow, and finds leaks. It is paired with a heap [`HeapScheme`](crate::HeapScheme).
pub struct MemoryChecker;

impl Checker for MemoryChecker {
    #[inline(always)]
    fn check_addressable(&self, site: Site, pointer: usize, size: usize, is_write: bool) {
        check::check_range(site, TaggedPointer::from_bits(pointer), size, is_write);
    }

    #[inline(always)]
    fn checks_bounds(&self) -> bool {
        true
    }

    #[inline(always)]
    fn passes_fast_check(&self, pointer: usize, size: usize) -> bool {
        shadow().passes_inline_check(TaggedPointer::from_bits(pointer), size)
    }

    fn on_overlap(&self, site: Site, name: &'static str, to: (usize, usize), from: (usize, usize)) {
        let operands = [to, from].map(|(bits, size)| (TaggedPointer::from_bits(bits), size));
        errors::report_overlap(site, name, operands);
    }

    #[inline(always)]
    fn untag(&self, pointer: usize) -> usize {
        shadow().untag(TaggedPointer::from_bits(pointer))
    }

    #[inline(always)]
    fn enter_runtime(&self) {
        critical_section::enter();
    }

    #[inline(always)]
    fn leave_runtime(&self) {
        critical_section::leave();
    }

    fn join_thread(&self, handle: usize, call: impl FnOnce() -> c_int) -> c_int {
        leaks::release_thread_result(handle, call)
    }

    fn detach_thread(&self, handle: usize, call: impl FnOnce() -> c_int) -> c_int {
        leaks::release_thread_result(handle, call)
    }

    fn after_vfork(&self, stack_pointer: usize) {
        frames::clear_after_vfork(stack_pointer);
    }

    fn map_memory(&self) -> Result<(), Errno> {
        shadow().reserve()
    }

    fn configure(&self) {
        if !options().protect_shadow_gap && shadow().open_gap().is_err() {
            fatal!("protect_shadow_gap=0: cannot map the shadow of the gap");
        }
    }

    fn on_exit(&self) {
        delay_exit(leaks::at_exit);
        if self.get_failure_status().is_some_and(|status| status != 0) {
            errors::exit_with_failure();
        }
    }

    /// As in stock, only hwaddress mode fails a run for the errors that it recovered from.
    fn get_failure_status(&self) -> Option<c_int> {
        (shadow().has_tags() && Tool::Hwaddress.report_count() > 0).then(|| options().exitcode)
    }

    fn list_locks(&self, locks: &mut Vec<&'static dyn ForkLock>) {
        locks.extend([
            &globals::REGISTRY as &dyn ForkLock,
            &thread_locals::REGISTRY,
            &leaks::TRACKED_ROOTS,
        ]);
    }

    fn on_misuse(&self, site: Site, pointer: usize, misuse: Misuse) {
        errors::report_misuse(site, TaggedPointer::from_bits(pointer), misuse);
    }

    fn on_thread_creating(&self, _: ThreadId, _: bool) {
        leaks::on_thread_creating();
    }

    fn on_thread_started(&self, thread: &'static Thread, is_joinable: bool) {
        leaks::on_thread_started(thread, is_joinable);
        thread_locals::on_thread_started(thread.handle());
    }

    fn on_leak_check_signal(&self) {
        leaks::check_on_signal();
    }

    fn on_thread_returned(&self, result: usize) {
        leaks::on_thread_returned(result);
    }

    /// The stack's memory is about to be reused, possibly for other data.
    fn on_thread_finishing(&self, thread: &'static Thread) {
        thread_locals::on_thread_ended(thread.handle());
        frames::clear_stack(thread.own_stack.get());
    }

    fn describe_fault(&self, report: &mut Report, pointer: usize) {
        let mut builder = ReportBuilder::new(report.clone());
        // The builder describes the creation of each thread that it has named.
        builder.format_current_thread();
        let pointer = TaggedPointer::from_bits(pointer);
        if HEAP.range().contains(&shadow().untag(pointer)) {
            let object = Object::find(pointer);
            // The interior of an oversized freed block is inaccessible instead of poisoned.
            let kind = object.get_error_kind(pointer, None);
            if !shadow().has_tags() && kind == "heap-use-after-free" {
                let fault_prefix = format!("{} on unknown", report.kind);
                builder.report.headline =
                    report.headline.replace(&fault_prefix, &format!("{kind} on"));
                builder.report.kind = kind.into();
            }
            builder.describe_address(pointer, &object);
        }
        *report = builder.finish();
    }

    fn after_fork(&self, in_child: bool) {
        let is_lost = |thread: &&Thread| in_child && thread.handle() != arch::thread_handle();
        for thread in thread::iter_running().into_iter().filter(is_lost) {
            frames::clear_stack(thread.own_stack.get());
            thread_locals::on_thread_ended(thread.handle());
            leaks::on_thread_lost(thread);
        }
    }

    fn map(&self, mapping: &MapRequest) -> Option<Result<usize, Errno>> {
        let pages = mapping.get_replaced_pages()?;
        (pages.end > shadow().get_limit(pages.start)).then_some(Err(Errno(libc::EINVAL)))
    }

    fn on_mapped(&self, _: Site, pages: Range<usize>, source: MappingSource) {
        if !HEAP.range().contains(&self.untag(pages.start)) {
            leaks::on_mapped(pages, source);
        }
    }

    fn on_unmapping(&self, _: Site, pages: Range<usize>) {
        if !HEAP.range().contains(&self.untag(pages.start)) {
            shadow().clear(TaggedPointer::from_bits(pages.start), pages.len());
            leaks::on_unmapping(pages);
        }
    }

    fn on_jump(&self, target: usize) {
        frames::clear_below(target);
    }

    /// The tasks share the thread's fake stack, and need not be ordered with each other.
    fn on_task_switch(&self) {
        frames::announce_frames();
    }

    fn on_new_context(&self, stack: Range<usize>) {
        fibers::prepare_stack(stack);
    }
}
