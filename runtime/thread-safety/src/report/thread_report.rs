//! A report under construction, with the threads, mutexes and memory that it names.

use alloc::collections::BTreeSet;
use alloc::ffi::CString;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::ffi::{CStr, c_int};
use core::ops::Range;

use prustsan_allocator::{BlockEvent, BlockState, HEAP};
use prustsan_options::options;
use prustsan_platform::ThreadId;
use prustsan_platform::sync::Mutex;
use prustsan_race_detector::history::AccessRecord;
use prustsan_race_detector::sync::SyncObject;
use prustsan_report::suppressions::{self, Kind};
use prustsan_report::{Report, Severity, Tool};
use prustsan_stack_depot::StackId;
use prustsan_symbolizer::{Global, symbolize_global};
use prustsan_threads::thread::{self, Origin};

use crate::{delays, descriptors, interface, threads};

/// The kinds and places of the reports so far. Only the thread that reports takes the lock.
static PUBLISHED: Mutex<BTreeSet<(&CStr, Vec<StackId>)>> = Mutex::new(BTreeSet::new());

/// What an address belongs to.
pub enum MemoryLocation {
    Global(Global),
    Heap(Range<usize>, BlockEvent),
    Stack(ThreadId),
    Descriptor(c_int, Option<BlockEvent>),
}

impl MemoryLocation {
    pub fn find(address: usize) -> Option<MemoryLocation> {
        if let Some((number, opened)) = descriptors::find_by_address(address) {
            return Some(MemoryLocation::Descriptor(number, opened));
        }
        if let Some(block) =
            HEAP.find_nearest_block(address).filter(|block| block.state() != BlockState::Unused)
        {
            return Some(MemoryLocation::Heap(block.range(), block.allocation()));
        }
        let owner = thread::iter_running().into_iter().find(|thread| {
            [&thread.own_stack, &thread.fake_stack].iter().any(|it| it.get().contains(&address))
        });
        owner
            .map(|thread| MemoryLocation::Stack(thread.id()))
            .or_else(|| symbolize_global(address).map(MemoryLocation::Global))
    }

    /// What the interface calls its kind, and its bytes if they are known.
    pub fn extent(&self) -> (&'static CStr, Range<usize>) {
        match self {
            MemoryLocation::Global(global) => (c"global", global.start..global.start + global.size),
            MemoryLocation::Heap(range, _) => (c"heap", range.clone()),
            MemoryLocation::Stack(_) => (c"stack", 0..0),
            MemoryLocation::Descriptor(..) => (c"fd", 0..0),
        }
    }

    /// Who made it, and where.
    pub fn origin(&self) -> Option<BlockEvent> {
        match *self {
            MemoryLocation::Global(_) => None,
            MemoryLocation::Heap(_, allocated) => Some(allocated),
            MemoryLocation::Stack(thread) => Some(BlockEvent { thread, stack: StackId::NONE }),
            MemoryLocation::Descriptor(_, opened) => opened,
        }
    }
}

pub struct ReportedThread {
    pub id: ThreadId,
    pub name: Option<CString>,
    pub os_id: Option<c_int>,
    pub is_running: bool,
    pub origin: Option<Origin>,
}

/// Build one inside [`prustsan_platform::exclusive`].
pub struct ThreadReport {
    report: Report,
    suppression: Kind,
    pub identifier: &'static CStr,
    pub stacks: Vec<Vec<usize>>,
    pub accesses: Vec<(ThreadId, AccessRecord)>,
    pub location: Option<MemoryLocation>,
    pub mutexes: Vec<(usize, StackId)>,
    pub threads: Vec<ReportedThread>,
    /// The bug is where the threads were created.
    pub has_thread_culprits: bool,
}

impl ThreadReport {
    pub fn new(title: &str, identifier: &'static CStr, suppression: Kind) -> ThreadReport {
        ThreadReport {
            report: Report::new(Tool::Thread, Severity::Warning, title, title),
            suppression,
            identifier,
            stacks: Vec::new(),
            accesses: Vec::new(),
            location: None,
            mutexes: Vec::new(),
            threads: Vec::new(),
            has_thread_culprits: false,
        }
    }

    pub fn add_line(&mut self, text: impl Into<String>) -> &mut ThreadReport {
        self.report.add_line(text);
        self
    }

    pub fn add_culprit(&mut self, text: impl Into<String>, stack: Vec<usize>) {
        self.report.add_culprit(text, &stack);
        self.stacks.push(stack);
    }

    /// Adds one side of a race. An empty stack is one that is lost.
    pub fn add_access(&mut self, thread: ThreadId, access: AccessRecord) {
        let is_first = self.accesses.is_empty();
        let (address, size, is_write) =
            (access.range.start, access.range.len(), access.kind.is_write());
        let action = match (is_first, access.kind.is_atomic(), is_write) {
            (true, false, false) => "Read",
            (true, false, true) => "Write",
            (true, true, false) => "Atomic read",
            (true, true, true) => "Atomic write",
            (false, false, false) => "Previous read",
            (false, false, true) => "Previous write",
            (false, true, false) => "Previous atomic read",
            (false, true, true) => "Previous atomic write",
        };
        let mut text =
            format!("  {action} of size {size} at {address:#x} by {}", self.add_thread(thread));
        let holds = access.held_locks.iter().map(|hold| {
            format!(
                "{} {}",
                if hold.is_write { "write" } else { "read" },
                self.add_mutex(hold.address)
            )
        });
        let holds: Vec<String> = holds.collect();
        if !holds.is_empty() {
            text += &format!(" (mutexes: {})", holds.join(", "));
        }
        if access.stack.is_empty() {
            let advice = "    [failed to restore the stack: a higher history_size keeps more]";
            self.add_line(text + ":").add_line(advice).add_line("");
        } else {
            self.report.add_culprit(text + ":", &access.stack);
        }
        if is_first {
            self.report.access = Some(prustsan_report::Access { address, size, is_write });
        }
        self.accesses.push((thread, access));
    }

    /// Returns what to call a thread, whose origin is then shown at the end.
    pub fn add_thread(&mut self, id: ThreadId) -> String {
        if self.threads.iter().all(|known| known.id != id) {
            let running = thread::iter_running().into_iter().find(|thread| thread.id() == id);
            self.threads.push(ReportedThread {
                id,
                name: prustsan_threads::thread::get_name(id)
                    .and_then(|name| CString::new(name).ok()),
                os_id: running.map(|thread| thread.os_id()),
                is_running: threads::is_running(id),
                origin: prustsan_threads::thread::get_origin(id),
            });
        }
        title_of(id)
    }

    /// Returns what to call a mutex, whose origin is then shown at the end.
    pub fn add_mutex(&mut self, address: usize) -> String {
        let index = self.mutexes.iter().position(|known| known.0 == address).unwrap_or_else(|| {
            let created =
                SyncObject::find(address).map_or(StackId::NONE, |object| object.lock().created);
            self.mutexes.push((address, created));
            self.mutexes.len() - 1
        });
        format!("M{index}")
    }

    /// Says what `address` belongs to.
    pub fn add_location(&mut self, address: usize) {
        let Some(place) = MemoryLocation::find(address) else { return };
        let origin = place.origin();
        let maker = origin.map(|event| self.add_thread(event.thread)).unwrap_or_default();
        let what = match &place {
            MemoryLocation::Global(Global { name, start, size, module }) => {
                let (module, offset) = (module.name(), start - module.base);
                format!("global '{name}' of size {size} at {start:#x} ({module}+{offset:#x})")
            }
            MemoryLocation::Heap(block, _) => {
                format!(
                    "heap block of size {} at {:#x} allocated by {maker}:",
                    block.len(),
                    block.start
                )
            }
            MemoryLocation::Stack(_) => format!("stack of {maker}."),
            MemoryLocation::Descriptor(number, Some(_)) => {
                format!("file descriptor {number} created by {maker} at:")
            }
            MemoryLocation::Descriptor(number, None) => format!("file descriptor {number}."),
        };
        match origin.map(|event| event.stack.frames()).unwrap_or_default() {
            [] => self.report.add_line(format!("  Location is {what}")).add_line(""),
            stack => self.report.add_stack(format!("  Location is {what}"), stack),
        };
        self.location = Some(place);
    }

    /// The stacks that identify the bug.
    fn culprits(&self) -> impl Iterator<Item = &[usize]> {
        let accesses = self.accesses.iter().map(|(_, access)| &access.stack[..]);
        let origins = self.origins().filter(|_| self.has_thread_culprits);
        self.stacks.iter().map(Vec::as_slice).chain(accesses).chain(origins)
    }

    fn origins(&self) -> impl Iterator<Item = &[usize]> {
        self.threads.iter().filter_map(|thread| Some(thread.origin?.stack.frames()))
    }

    fn is_suppressed(&self) -> bool {
        let made_at = self
            .location
            .as_ref()
            .and_then(MemoryLocation::origin)
            .map(|event| event.stack.frames());
        let mut stacks = self.culprits().chain(self.origins()).chain(made_at);
        stacks.any(|stack| suppressions::matches_stack(self.suppression, stack))
    }

    /// The bytes of the global that the report is about, if a suppression matches its name or module.
    pub fn get_suppressed_global(&self) -> Option<Range<usize>> {
        let Some(place @ MemoryLocation::Global(global)) = &self.location else { return None };
        let mut names = [&global.name, &global.module.path].into_iter();
        names
            .any(|text| suppressions::matches_text(self.suppression, text))
            .then(|| place.extent().1)
    }

    fn get_identity(&self) -> (&'static CStr, Vec<StackId>) {
        let mut stacks: Vec<StackId> = self.culprits().map(StackId::from_frames).collect();
        stacks.sort();
        (self.identifier, stacks)
    }

    fn describe_participants(&mut self) {
        for (index, &(address, created)) in self.mutexes.iter().enumerate() {
            if created != StackId::NONE {
                self.report.add_stack(
                    format!("  Mutex M{index} ({address:#x}) created at:"),
                    created.frames(),
                );
            }
        }
        for thread in &self.threads {
            let Some(origin) = thread.origin else { continue };
            let name = thread.name.as_ref().map(|name| format!(" '{}'", name.to_string_lossy()));
            let state = match thread.os_id {
                Some(os_id) if thread.is_running => format!("tid={os_id}, running"),
                _ => "finished".into(),
            };
            let (id, name, parent) = (thread.id, name.unwrap_or_default(), title_of(origin.parent));
            let text = format!("  Thread {id}{name} ({state}) created by {parent} at:");
            if self.has_thread_culprits {
                self.report.add_culprit(text, origin.stack.frames());
            } else {
                self.report.add_stack(text, origin.stack.frames());
            }
        }
    }

    /// Prints the report, unless it has been printed before. Returns false if it is suppressed.
    pub fn publish(mut self) -> bool {
        let identity = self.get_identity();
        if options().suppress_equal_stacks && PUBLISHED.lock().contains(&identity) {
            return true;
        }
        if !options().report_bugs || self.is_suppressed() || self.get_suppressed_global().is_some()
        {
            return false;
        }
        PUBLISHED.lock().insert(identity);
        self.describe_participants();
        self.report.print();
        interface::call_report_hook(&self);
        if Tool::Thread.options().halt_on_error {
            Tool::Thread.with_current(delays::print_seed);
            self.report.die();
        }
        true
    }
}

fn title_of(thread: ThreadId) -> String {
    if thread == ThreadId::MAIN { "main thread".into() } else { format!("thread {thread}") }
}
