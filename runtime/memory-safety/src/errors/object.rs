//! Finds the object that an address belongs to, and describes it in a report.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::ffi::CStr;
use core::ops::Range;

use prustsan_abi::shadow::Poison;
use prustsan_allocator::{BlockRecord, HEAP};
use prustsan_options::options;
use prustsan_platform::{Site, TaggedPointer, ThreadId};
use prustsan_report::Report;
use prustsan_symbolizer::symbolize_global;
use prustsan_threads::{current_thread, thread};

use crate::frames::{Alloca, Frame, Variable};
use crate::globals::RegisteredGlobal;
use crate::scheme::measure_distance;
use crate::{get_scheme, shadow};

/// The object from which a pointer was most likely derived.
pub enum Object {
    Heap(BlockRecord),
    Local {
        thread: Option<ThreadId>,
        frame: Option<Frame>,
        function: usize,
        variable: Variable,
        has_returned: bool,
    },
    Alloca(Alloca),
    Global {
        range: Range<usize>,
        name: String,
        location: String,
    },
    /// Somewhere on this thread's stack.
    Stack(ThreadId),
    Unknown,
}

impl Object {
    pub fn find(pointer: TaggedPointer) -> Object {
        let address = shadow().untag(pointer);
        if !shadow().has_cell(address) {
            return Object::Unknown;
        }
        let owner = thread::iter_running()
            .into_iter()
            .find(|thread| thread.stack.get().contains(&pointer.to_bits()));
        let owner = owner.map(|thread| thread.id());
        let has_stack_poison = matches!(
            shadow().find_poison(address),
            Some(Poison::StackRedzone | Poison::AllocaRedzone | Poison::AfterScope)
        );
        let on_real_stack = || {
            let frame = Frame::from_real_stack(address)
                .and_then(|frame| Object::from_frame(owner, frame, address, None));
            frame.or_else(|| Alloca::find_containing(address).map(Object::Alloca))
        };
        let on_fake_stack = Frame::from_fake_stack(address).and_then(|(thread, frame)| {
            Object::from_frame(
                Some(thread.id()),
                frame,
                address,
                shadow().has_tags().then(|| shadow().get_tag(pointer)),
            )
        });
        on_fake_stack
            .or_else(|| (owner.is_some() || has_stack_poison).then(on_real_stack)?)
            .or_else(|| get_scheme().find_block_record(pointer).map(Object::Heap))
            .or_else(|| crate::thread_locals::find_object(address))
            .or_else(|| Object::find_global(address))
            .or(owner.map(Object::Stack))
            .unwrap_or(Object::Unknown)
    }

    /// The object that the compiler has identified. For a local, `site` is in its function.
    pub fn from_descriptor(
        pointer: TaggedPointer,
        size: usize,
        name: Option<&'static CStr>,
        site: Site,
    ) -> Object {
        let range = shadow().untag(pointer)..shadow().untag(pointer) + size;
        match (Object::find(pointer), name) {
            (object @ (Object::Local { .. } | Object::Alloca(_)), Some(_))
                if object.range() == Some(range.clone()) =>
            {
                object
            }
            (_, Some(name)) => {
                let (thread, variable) =
                    (Some(current_thread().id()), Variable { range, name, line: 0, tag: 0 });
                Object::Local {
                    thread,
                    frame: None,
                    function: site.pc,
                    variable,
                    has_returned: false,
                }
            }
            (object, None) => object,
        }
    }

    fn from_frame(
        thread: Option<ThreadId>,
        frame: Frame,
        address: usize,
        tag: Option<u8>,
    ) -> Option<Object> {
        let has_tag = |local: &Variable| tag.is_none_or(|tag| tag == local.tag);
        let variable = frame
            .iter_locals()
            .min_by_key(|local| (!has_tag(local), measure_distance(address, &local.range)))?;
        // A pointer into a frame that has been reused has the tag of none of its locals.
        let has_returned = frame.owner == 0 || !has_tag(&variable);
        Some(Object::Local {
            thread,
            frame: Some(frame),
            function: frame.layout.function + 1,
            variable,
            has_returned,
        })
    }

    fn find_global(address: usize) -> Option<Object> {
        match RegisteredGlobal::find_nearest(address) {
            Some(global) => Some(Object::Global {
                range: global.range(),
                name: global.name(),
                location: global.location(),
            }),
            None => symbolize_global(address).map(|global| Object::Global {
                range: global.start..global.start + global.size,
                name: global.name,
                location: global.module.path,
            }),
        }
    }

    pub fn range(&self) -> Option<Range<usize>> {
        match self {
            Object::Heap(object) => Some(object.range()),
            Object::Local { variable: Variable { range, .. }, .. }
            | Object::Alloca(Alloca { range, .. })
            | Object::Global { range, .. } => Some(range.clone()),
            Object::Stack(_) | Object::Unknown => None,
        }
    }

    /// The error kind of an out-of-bounds access to `address`.
    pub fn get_overflow_kind(&self, address: usize) -> &'static str {
        match self {
            // Stock's name depends on the frame: there must be no local below.
            Object::Local { frame, variable, .. }
                if address < variable.range.start
                    && frame
                        .iter()
                        .flat_map(Frame::iter_locals)
                        .all(|it| address < it.range.start) =>
            {
                "stack-buffer-underflow"
            }
            Object::Heap(_) => "heap-buffer-overflow",
            Object::Local { .. } | Object::Stack(_) => "stack-buffer-overflow",
            Object::Alloca(_) => "dynamic-stack-buffer-overflow",
            Object::Global { .. } => "global-buffer-overflow",
            Object::Unknown => "unknown-crash",
        }
    }

    /// The error kind of an access to `pointer`, whose memory has `poison`.
    pub fn get_error_kind(&self, pointer: TaggedPointer, poison: Option<Poison>) -> &'static str {
        let address = shadow().untag(pointer);
        match (self, poison) {
            (Object::Heap(object), _)
                if object.release.is_some()
                    && (object.start..object.start + object.size.max(1)).contains(&address) =>
            {
                "heap-use-after-free"
            }
            (Object::Local { has_returned: true, .. }, _) => "stack-use-after-return",
            // A container or a pool that ends within a granule has the next granule's poison.
            (Object::Heap(object), Some(Poison::HeapRedzone | Poison::Freed))
                if object.range().contains(&address) =>
            {
                "use-after-poison"
            }
            (_, Some(Poison::ByUser)) => "use-after-poison",
            (_, Some(Poison::Container)) => "container-overflow",
            (_, Some(Poison::IntraObject)) => "intra-object-overflow",
            (_, Some(Poison::NotInitialized)) => "initialization-order-fiasco",
            (_, Some(Poison::AfterScope)) => "stack-use-after-scope",
            (Object::Unknown, Some(Poison::AfterReturn)) => "stack-use-after-return",
            (Object::Unknown, Some(Poison::StackRedzone)) => "stack-buffer-overflow",
            (Object::Unknown, Some(Poison::Freed)) => "heap-use-after-free",
            (Object::Unknown, _) if HEAP.range().contains(&address) => "heap-buffer-overflow",
            _ => self.get_overflow_kind(address),
        }
    }
}

/// Builds a report, and appends the creation stack of each thread that it mentions.
pub struct ReportBuilder {
    pub report: Report,
    threads: Vec<ThreadId>,
}

impl ReportBuilder {
    pub fn new(report: Report) -> ReportBuilder {
        ReportBuilder { report, threads: Vec::new() }
    }

    pub fn format_current_thread(&mut self) -> String {
        self.format_thread(thread::current().map(|thread| thread.id()).unwrap_or_default())
    }

    fn format_thread(&mut self, id: ThreadId) -> String {
        if !self.threads.contains(&id) {
            self.threads.push(id);
        }
        prustsan_threads::thread::get_name(id)
            .map_or_else(|| format!("{id}"), |name| format!("{id} ({name})"))
    }

    /// Adds the position of `pointer` relative to `object`, and that object's history.
    pub fn describe_address(&mut self, pointer: TaggedPointer, object: &Object) {
        let address = shadow().untag(pointer);
        let add_tag =
            |address: usize| address.wrapping_add(pointer.to_bits() - shadow().untag(pointer));
        let range = object.range().unwrap_or(address..address);
        let (size, start, end) = (range.len(), add_tag(range.start), add_tag(range.end));
        let position = match address {
            _ if address < range.start => {
                format!("{pointer:#014x} is located {} bytes before", range.start - address)
            }
            _ if address >= range.end => {
                format!("{pointer:#014x} is located {} bytes after", address - range.end)
            }
            _ => format!("{pointer:#014x} is located {} bytes inside of", address - range.start),
        };
        match object {
            Object::Heap(BlockRecord { allocation, release, .. }) => {
                self.report
                    .add_line(format!("{position} {size}-byte region [{start:#014x},{end:#014x})"));
                if let Some(release) = release {
                    let thread = self.format_thread(release.thread);
                    self.report.add_stack(
                        format!("freed by thread {thread} here:"),
                        release.stack.frames(),
                    );
                }
                let (thread, when) = (
                    self.format_thread(allocation.thread),
                    if release.is_some() { "previously " } else { "" },
                );
                self.report.add_stack(
                    format!("{when}allocated by thread {thread} here:"),
                    allocation.stack.frames(),
                );
            }
            Object::Local { thread, frame, function, variable, .. } => {
                self.report.add_line(format!(
                    "{position} {size}-byte local variable {}",
                    format_variable(variable)
                ));
                let thread = thread.map_or_else(
                    || "a fiber".into(),
                    |id| format!("thread {}", self.format_thread(id)),
                );
                let offset = frame
                    .map(|frame| {
                        format!(" at offset {}", address.wrapping_sub(frame.start) as isize)
                    })
                    .unwrap_or_default();
                self.report.add_stack(
                    format!(
                        "Address {pointer:#014x} is located in stack of {thread}{offset} in frame"
                    ),
                    &[*function],
                );
                if let Some(frame) = frame {
                    self.list_locals(frame, variable, address);
                }
            }
            Object::Alloca(alloca) => {
                self.report.add_stack(
                    format!(
                        "{position} {size}-byte alloca or variable-length array, made in frame"
                    ),
                    &[alloca.site.pc],
                );
            }
            Object::Global { name, location, .. } => {
                self.report.add_line(format!("{position} global variable '{name}' defined in '{location}' ({start:#014x}) of size {size}"));
            }
            Object::Stack(id) => {
                let thread = self.format_thread(*id);
                self.report.add_line(format!(
                    "Address {pointer:#014x} is located in stack of thread {thread}"
                ));
            }
            Object::Unknown => {
                self.report.add_line(format!(
                    "Address {pointer:#014x} is a wild pointer: no object is known near it."
                ));
            }
        }
    }

    fn list_locals(&mut self, frame: &Frame, nearest: &Variable, address: usize) {
        self.report.add_line(format!("  This frame has {} object(s):", frame.layout.count));
        for local in frame.iter_locals() {
            let relation = match address {
                _ if address < local.range.start => "underflows",
                _ if address >= local.range.end => "overflows",
                _ => "is inside",
            };
            let note = match local.range == nearest.range {
                true => format!(
                    " <== Memory access at offset {} {relation} this variable",
                    address.wrapping_sub(frame.start) as isize
                ),
                false => String::new(),
            };
            let (start, end) = (local.range.start - frame.start, local.range.end - frame.start);
            self.report.add_line(format!("    [{start}, {end}) {}{note}", format_variable(&local)));
        }
    }

    pub fn finish(mut self) -> Report {
        let (mut next, mentioned_count) = (0, self.threads.len());
        while let Some(&id) = self.threads.get(next) {
            next += 1;
            if let Some(origin) = prustsan_threads::thread::get_origin(id)
                .filter(|_| next <= mentioned_count || options().print_full_thread_history)
            {
                let line = format!(
                    "Thread {} created by {} here:",
                    self.format_thread(id),
                    self.format_thread(origin.parent)
                );
                self.report.add_stack(line, origin.stack.frames());
            }
        }
        self.report
    }
}

fn format_variable(variable: &Variable) -> String {
    let name = variable.name.to_string_lossy();
    if variable.line == 0 {
        format!("'{name}'")
    } else {
        format!("'{name}' (line {})", variable.line)
    }
}
