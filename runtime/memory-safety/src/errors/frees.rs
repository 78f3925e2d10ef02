//! Reports of invalid pointers that were passed to the allocator.

use alloc::format;
use alloc::string::String;

use prustsan_allocator::{Family, Misuse};
use prustsan_options::options;
use prustsan_platform::{Site, TaggedPointer};
use prustsan_report::suppressions::{self, Kind};
use prustsan_report::{Access, Operand, Report};
use prustsan_unwinder::unwind;

use super::{Object, ReportBuilder, run_report};
use crate::shadow;

pub(crate) fn report_misuse(site: Site, pointer: TaggedPointer, misuse: Misuse) {
    let is_enabled = match misuse {
        Misuse::Family(..) => options().alloc_dealloc_mismatch,
        Misuse::Type(_, deallocation) if deallocation.family == Family::Malloc => {
            options().free_size_mismatch
        }
        Misuse::Type(..) => options().new_delete_type_mismatch,
        Misuse::Query(_) => options().check_malloc_usable_size,
        Misuse::DoubleFree | Misuse::BadFree | Misuse::Overrun => true,
    };
    if is_enabled {
        run_report(|| print_misuse(site, pointer, misuse));
    }
}

fn print_misuse(site: Site, pointer: TaggedPointer, misuse: Misuse) {
    let stack = unwind(site);
    if matches!(misuse, Misuse::Family(..))
        && suppressions::matches_stack(Kind::AllocDeallocMismatch, &stack)
    {
        return;
    }
    let mut builder = ReportBuilder::new(Report::error("", ""));
    let (location, thread) = (format!("{pointer:#014x}"), builder.format_current_thread());
    let (mut details, mut option) = (String::new(), None);
    let (kind, headline) = match misuse {
        Misuse::DoubleFree => (
            "double-free".into(),
            format!("attempting double-free on {location} in thread {thread}:"),
        ),
        Misuse::BadFree => (
            "bad-free".into(),
            format!(
                "attempting free on address which was not malloc()-ed: {location} in thread {thread}"
            ),
        ),
        Misuse::Family(block, deallocation) => {
            option = Some("alloc_dealloc_mismatch");
            let (allocated, freed) =
                (get_function_names(block.family()).0, get_function_names(deallocation.family).1);
            (
                "alloc-dealloc-mismatch".into(),
                format!("alloc-dealloc-mismatch ({allocated} vs {freed}) on {location}"),
            )
        }
        Misuse::Type(block, deallocation) => {
            details = format!(
                "  object passed to {} has wrong type:",
                get_function_names(deallocation.family).1.trim_start_matches("operator ")
            );
            if let Some(size) = deallocation.size {
                details += &format!(
                    "\n  size of the allocated type:   {} bytes;\n  size of the deallocated type: {size} bytes.",
                    block.size()
                );
            }
            if deallocation.alignment != block.alignment() {
                let [allocated, freed] =
                    [block.alignment(), deallocation.alignment].map(|alignment| match alignment {
                        0 => "default-aligned".into(),
                        _ => format!("{alignment} bytes"),
                    });
                details += &format!(
                    "\n  alignment of the allocated type:   {allocated};\n  alignment of the deallocated type: {freed}."
                );
            }
            let (kind, name) = match deallocation.family {
                Family::Malloc => ("free-size-mismatch", "free_size_mismatch"),
                _ => ("new-delete-type-mismatch", "new_delete_type_mismatch"),
            };
            option = Some(name);
            (kind.into(), format!("{kind} on {location} in thread {thread}:"))
        }
        Misuse::Overrun => {
            option = Some("free_checks_tail_magic");
            details =
                "Code that was built without checks wrote past the end. It is freed here:".into();
            let kind = "allocation-tail-overwritten";
            (kind.into(), format!("{kind}; heap object at {location} in thread {thread}"))
        }
        Misuse::Query(name) => (
            format!("bad-{name}"),
            format!("attempting to call {name}() for pointer which is not owned: {location}"),
        ),
    };
    (builder.report.kind, builder.report.headline) = (kind, headline);
    if shadow().has_tags() && matches!(misuse, Misuse::DoubleFree | Misuse::BadFree) {
        details = format!(
            "Cause: {}",
            core::mem::replace(&mut builder.report.kind, "invalid-free".into())
        );
        builder.report.headline = format!(
            "invalid-free on address {location} at pc {:#014x} on thread {thread}",
            site.pc
        );
    }
    builder.report.add_culprit(details, &stack);
    builder.describe_address(pointer, &Object::find(pointer));
    let mut report = builder.finish();
    if let Some(option) = option {
        report.add_line(format!("HINT: to allow this, set {option}=0"));
    }
    let pointer = pointer.to_bits();
    report.access = Some(Access { address: pointer, size: 0, is_write: false });
    match misuse {
        Misuse::Query(_) => report.set_operand(Operand::First, pointer, 0),
        Misuse::Type(_, deallocation) => {
            report.set_operand(Operand::Deallocated, pointer, deallocation.size.unwrap_or(0))
        }
        _ => report.set_operand(Operand::Deallocated, pointer, 0),
    };
    report.print_recoverable();
}

/// The names of the functions that allocate and free a block of `family`.
fn get_function_names(family: Family) -> (&'static str, &'static str) {
    match family {
        Family::Malloc => ("malloc", "free"),
        Family::New => ("operator new", "operator delete"),
        Family::NewArray => ("operator new []", "operator delete []"),
    }
}
