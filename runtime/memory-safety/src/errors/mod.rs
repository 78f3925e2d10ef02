//! Reports of invalid accesses and invalid frees.

mod frees;
mod object;

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::ffi::CStr;

use prustsan_abi::shadow::Poison;
use prustsan_options::options;
use prustsan_platform::{Site, TaggedPointer, arch, os, thread_local_zeroed, with_report_lock};
use prustsan_report::{Access, Operand, Report, is_first_at, suppressions};
use prustsan_unwinder::unwind;

use crate::{frames, get_scheme, globals, shadow};

pub(crate) use frees::report_misuse;
pub use object::{Object, ReportBuilder};

/// What performed an access.
#[derive(Clone, Copy)]
pub enum AccessSource {
    Code {
        may_recover: bool,
    },
    /// A libc function, whose errors can be suppressed and recovered from.
    Library,
}

#[derive(Clone, Copy)]
pub struct BadAccess {
    pub site: Site,
    pub pointer: TaggedPointer,
    pub size: usize,
    pub is_write: bool,
    pub source: AccessSource,
}

impl BadAccess {
    fn to_key(self) -> [usize; 3] {
        [self.pointer.to_bits(), self.size, self.is_write.into()]
    }
}

thread_local_zeroed! {
    /// The last out-of-bounds access from which the thread recovered. Its shadow is checked next.
    fn recovered_access() -> *mut [usize; 3] = "__prustsan_recovered_access";
}

/// Runs `work` under the report lock, and preserves `errno` in case the program continues.
pub fn run_report(work: impl FnOnce()) {
    let errno = os::errno();
    with_report_lock(work);
    os::set_errno(errno);
}

/// Reports an `access` that the shadow does not allow, unless its poison is stale or ignored.
#[cold]
#[inline(never)]
pub fn report_bad_access(access: BadAccess) {
    // SAFETY: only this thread uses its record.
    if unsafe { recovered_access().replace([0; 3]) } == access.to_key() {
        return;
    }
    let stack_pointer = arch::stack_pointer();
    run_report(|| {
        if access.pointer.to_bits().checked_add(access.size).is_none() || (access.size as isize) < 0
        {
            return report_negative_size(access);
        }
        let (mut from, end) = (access.pointer, access.pointer + access.size);
        while let Some(invalid) = shadow().find_first_invalid(from, end - from) {
            let address = shadow().untag(invalid);
            let poison = shadow().find_poison(address);
            let is_ignored = match poison {
                Some(Poison::Container) => !options().detect_container_overflow,
                Some(Poison::NotInitialized) => globals::unpoison_if_init_order_irrelevant(address),
                _ => frames::clear_if_stale(invalid),
            };
            if !is_ignored {
                let object = Object::find(invalid);
                return print_access_error(
                    access,
                    stack_pointer,
                    invalid,
                    object.get_error_kind(invalid, poison),
                    &object,
                );
            }
            from = (invalid + (shadow().granule() - address % shadow().granule())).min(end);
        }
    });
}

/// Reports an `access` outside the `object` that the compiler knows it to be based on.
#[cold]
pub fn report_out_of_bounds(
    access: BadAccess,
    object: TaggedPointer,
    size: usize,
    name: Option<&'static CStr>,
) {
    let stack_pointer = arch::stack_pointer();
    run_report(|| {
        let invalid = if (object..object + size).contains(&access.pointer) {
            object + size
        } else {
            access.pointer
        };
        let object = Object::from_descriptor(object, size, name, access.site);
        print_access_error(
            access,
            stack_pointer,
            invalid,
            object.get_overflow_kind(shadow().untag(invalid)),
            &object,
        );
    });
    if let AccessSource::Code { may_recover: false } = access.source {
        prustsan_report::die();
    }
    // SAFETY: only this thread uses its record.
    unsafe { recovered_access().write(access.to_key()) };
}

/// Reports `access` even if the shadow allows it. Implements `__asan_report_error`.
pub fn report_unchecked_access(access: BadAccess) {
    let stack_pointer = arch::stack_pointer();
    run_report(|| {
        let object = Object::find(access.pointer);
        let invalid =
            shadow().find_first_invalid(access.pointer, access.size.min(!access.pointer.to_bits()));
        let cause = invalid.map_or("unknown-crash", |invalid| {
            object.get_error_kind(invalid, shadow().find_poison(shadow().untag(invalid)))
        });
        print_access_error(access, stack_pointer, access.pointer, cause, &object);
    });
}

fn print_access_error(
    access: BadAccess,
    stack_pointer: usize,
    invalid: TaggedPointer,
    cause: &str,
    object: &Object,
) {
    let BadAccess { site, pointer, size, is_write, source } = access;
    let stack = unwind(site);
    let (may_recover, location) = match source {
        AccessSource::Library if suppressions::matches_interceptor(&stack) => return,
        AccessSource::Library => (true, stack.get(1).copied().unwrap_or(site.pc)),
        AccessSource::Code { may_recover } => (may_recover, site.pc),
    };
    if may_recover && !options().halt_on_error && !is_first_at(location) {
        return;
    }
    let (verb, Site { pc, frame }) = (if is_write { "WRITE" } else { "READ" }, site);
    let mut builder;
    if shadow().has_tags() {
        builder = ReportBuilder::new(Report::error(
            "tag-mismatch",
            format!("tag-mismatch on address {invalid:#014x} at pc {pc:#014x}"),
        ));
        let memory_tag = if shadow().has_cell(shadow().untag(invalid)) {
            shadow().read_tag(shadow().untag(invalid))
        } else {
            0
        };
        let (tag, thread) = (shadow().get_tag(pointer), builder.format_current_thread());
        let line = format!(
            "{verb} of size {size} at {pointer:#014x} tags: {tag:02x}/{memory_tag:02x} (ptr/mem) in thread {thread}"
        );
        builder
            .report
            .add_culprit(line, &stack)
            .add_line(format!("Cause: {}", cause.replace("heap-use-after", "use-after")));
    } else {
        let headline = format!(
            "{cause} on address {invalid:#014x} at pc {pc:#014x} bp {frame:#014x} sp {stack_pointer:#014x}"
        );
        builder = ReportBuilder::new(Report::error(cause, headline));
        let line = format!(
            "{verb} of size {size} at {pointer:#014x} thread {}",
            builder.format_current_thread()
        );
        builder.report.add_culprit(line, &stack);
    }
    builder.describe_address(invalid, object);
    let mut report = builder.finish();
    if let ("heap-use-after-free", Object::Heap(block)) = (cause, object) {
        get_scheme().describe_use_after_free(&mut report, block.start);
    }
    if cause == "container-overflow" {
        report.add_line("HINT: if part of the program was built without checks, set detect_container_overflow=0");
    }
    report.access = Some(Access { address: invalid.to_bits(), size, is_write });
    report.set_operand(Operand::from_access(is_write), invalid.to_bits(), size);
    report.shadow = options().print_shadow.then(|| format_shadow_dump(shadow().untag(invalid)));
    if may_recover { report.print_recoverable() } else { report.print_fatal() }
}

fn report_negative_size(access: BadAccess) {
    let stack = unwind(access.site);
    if !suppressions::matches_interceptor(&stack) {
        let kind = "negative-size-param";
        let mut builder = ReportBuilder::new(Report::error(
            kind,
            format!("{kind}: (size={})", access.size as isize),
        ));
        builder.report.add_culprit("", &stack);
        builder.report.set_operand(
            Operand::from_access(access.is_write),
            access.pointer.to_bits(),
            access.size,
        );
        builder.describe_address(access.pointer, &Object::find(access.pointer));
        builder.finish().print_recoverable();
    }
}

/// Reports that the function `name` was passed `operands`, as (pointer, size), that overlap.
#[cold]
pub fn report_overlap(site: Site, name: &str, operands: [(TaggedPointer, usize); 2]) {
    run_report(|| {
        let stack = unwind(site);
        if suppressions::matches_interceptor(&stack) {
            return;
        }
        let kind = format!("{name}-param-overlap");
        let [first, second] =
            operands.map(|(start, size)| format!("[{start:#014x},{:#014x})", start + size));
        let mut builder = ReportBuilder::new(Report::error(
            &kind,
            format!("{kind}: memory ranges {first} and {second} overlap"),
        ));
        builder.report.add_culprit("", &stack);
        for (operand, (pointer, size)) in
            [Operand::Destination, Operand::Source].into_iter().zip(operands)
        {
            builder.report.set_operand(operand, pointer.to_bits(), size);
            builder.describe_address(pointer, &Object::find(pointer));
        }
        builder.finish().print_recoverable();
    });
}

/// The cells around `address`, with a legend.
pub fn format_shadow_dump(address: usize) -> String {
    let (granule, width) = (shadow().granule(), shadow().granule() / 4);
    let row_bytes = 128;
    let middle = address.clamp(8 * row_bytes, arch::ADDRESS_LIMIT - 8 * row_bytes) / row_bytes;
    let rows = (middle - 4..=middle + 4).map(|row| row * row_bytes);
    let mut text = String::from("Shadow bytes around the buggy address:\n");
    for row in rows.filter(|&row| shadow().has_cell(row)) {
        let cell = |granule_start: usize| match (granule_start..granule_start + granule)
            .contains(&address)
        {
            true => format!("[{:0width$x}]", shadow().read_cell(granule_start)),
            false => format!(" {:0width$x} ", shadow().read_cell(granule_start)),
        };
        let arrow = if (row..row + row_bytes).contains(&address) { "=>" } else { "  " };
        text += &format!(
            "{arrow}{row:#014x}:{}\n",
            (row..row + row_bytes).step_by(granule).map(cell).collect::<String>()
        );
    }
    let poisons = (0..=u8::MAX)
        .filter_map(Poison::from_byte)
        .map(|poison| format!("{:02x} {poison:?}", poison as u8));
    let tags = if shadow().has_tags() { " It starts with their tag." } else { "" };
    text + &format!(
        "A cell describes {granule} bytes.{tags} Up to 7f, it ends with 0x80 less the bytes left in the object. Otherwise:\n  {}\n",
        poisons.collect::<Vec<_>>().join(", ")
    )
}

/// Flushes the standard streams, as `exit` would, and terminates with a failure status.
pub fn exit_with_failure() -> ! {
    prustsan_platform::streams::flush_streams();
    prustsan_report::die()
}
