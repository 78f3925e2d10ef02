//! Poison on a real stack: that of allocas, and of frames that the fake stack could not hold.
//!
//! A function that exits by a jump or an exception does not clear its poison, so the runtime clears
//! the stack before each such exit that it intercepts. It misses some: a cancellation, a throw in
//! prebuilt code, an abandoned fiber. So such poison is reported only if its function is still
//! running.

use core::ops::Range;

use prustsan_abi::frame::ALLOCA_REDZONE;
use prustsan_abi::shadow::Poison;
use prustsan_platform::arch::{self, syscall};
use prustsan_platform::{Site, TaggedPointer, os};
use prustsan_threads::thread;
use prustsan_unwinder::{LiveFrame, find_frame};

use super::Frame;
use crate::shadow;

const REDZONE: usize = ALLOCA_REDZONE as usize;
/// How far a search for the start of a frame or an alloca goes.
const MAX_SEARCH_DISTANCE: usize = 1 << 30;

/// The contents of an alloca's left redzone.
#[repr(C)]
struct AllocaHeader {
    /// See [`compute_checksum`].
    checksum: usize,
    /// Where it was allocated.
    site: Site,
    size: usize,
}

/// Binds a header to its address and to one call of its function, by that call's return address.
fn compute_checksum(start: usize, site: Site) -> usize {
    // SAFETY: the function of the site is still running.
    !start ^ unsafe { site.parent() }.pc
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __prustsan_mark_alloca(pointer: TaggedPointer, size: usize) {
    let (address, tag) = (shadow().untag(pointer), shadow().get_tag(pointer));
    let site = Site::caller();
    let (start, aligned_size) = (address - REDZONE, size - size % shadow().granule());
    let header = AllocaHeader { checksum: compute_checksum(start, site), site, size };
    // SAFETY: instrumented code allocates the left redzone.
    unsafe { (start as *mut AllocaHeader).write(header) };
    shadow().fill(start..address, tag, Poison::AllocaRedzone as u8);
    shadow().fill(
        address + aligned_size..address + size.next_multiple_of(REDZONE) + REDZONE,
        tag,
        Poison::AllocaRedzone as u8,
    );
    shadow().mark_object(pointer, size);
}

#[unsafe(no_mangle)]
extern "C" fn __prustsan_clear_stack(low: TaggedPointer, high: TaggedPointer) {
    if low.to_bits() != 0 && low < high {
        let address = shadow().untag(low);
        shadow().fill(
            address..address + (high - low) / shadow().granule() * shadow().granule(),
            shadow().get_tag(low),
            0,
        );
    }
}

#[unsafe(no_mangle)]
extern "C" fn __prustsan_leave_frames() {
    clear_above();
}

/// Unpoisons a range of stack pointers, which have a tag if the stack is a heap block.
pub fn clear_stack(stack: Range<usize>) {
    shadow().clear(TaggedPointer::from_bits(stack.start), stack.len());
}

/// The stack that `pointer` is in, if the runtime knows it.
fn find_stack(pointer: usize) -> Option<Range<usize>> {
    let own = thread::current().map(|thread| thread.stack.get());
    own.filter(|stack| stack.contains(&pointer)).or_else(|| {
        let mut signal_stack =
            libc::stack_t { ss_sp: core::ptr::null_mut(), ss_flags: 0, ss_size: 0 };
        // SAFETY: writes to `signal_stack` only.
        unsafe { syscall(libc::SYS_sigaltstack, [0, (&raw mut signal_stack).expose_provenance()]) };
        Some(signal_stack.ss_sp.addr()..signal_stack.ss_sp.addr() + signal_stack.ss_size)
            .filter(|stack| stack.contains(&pointer))
    })
}

/// Clears the live part of the current stack, before a non-local exit with an unknown target.
pub fn clear_above() {
    let pointer = arch::stack_pointer();
    if let Some(stack) = find_stack(pointer) {
        clear_stack(pointer..stack.end);
    }
}

/// Clears what a jump to the stack pointer `target` will abandon.
pub fn clear_below(target: usize) {
    let pointer = arch::stack_pointer();
    match find_stack(pointer) {
        Some(stack) if stack.contains(&target) => clear_stack(pointer..target.max(pointer)),
        Some(stack) => {
            clear_stack(pointer..stack.end);
            // The jump leaves a signal handler that runs on an alternate stack.
            if let Some(own) = find_stack(target) {
                clear_stack(own.start..target);
            }
        }
        None => {}
    }
}

/// Clears the poison that a `vfork` child left below the parent's `stack_pointer`.
pub fn clear_after_vfork(stack_pointer: usize) {
    if let Some(stack) = find_stack(stack_pointer) {
        clear_stack(stack.start..stack_pointer);
    }
}

/// The granules that have `poison`, from the one that holds `address` downwards.
fn iter_poisoned_below(address: usize, poison: Poison) -> impl Iterator<Item = usize> {
    let granule = shadow().granule();
    let lowest = find_stack(address)
        .map_or(address.saturating_sub(MAX_SEARCH_DISTANCE / 16), |stack| stack.start);
    (lowest / granule..=address / granule)
        .rev()
        .map(move |index| index * granule)
        .take(MAX_SEARCH_DISTANCE / granule)
        .filter(move |&granule| shadow().read_poison(granule) == Some(poison))
}

pub(super) fn find_containing_frame(address: usize) -> Option<Frame> {
    iter_poisoned_below(address, Poison::StackRedzone)
        .find_map(Frame::from_header)
        .filter(|frame| frame.range().contains(&address))
}

/// A dynamic alloca.
pub struct Alloca {
    pub range: Range<usize>,
    /// Where it was allocated.
    pub site: Site,
}

impl Alloca {
    /// The alloca that holds `address`, with its redzones.
    pub fn find_containing(address: usize) -> Option<Alloca> {
        let alloca = iter_poisoned_below(address, Poison::AllocaRedzone).find_map(|start| {
            let mut bytes = [0; size_of::<AllocaHeader>()];
            os::try_read_memory(start, &mut bytes).then_some(())?;
            // SAFETY: any bytes are a valid header.
            let AllocaHeader { checksum, site, size } =
                unsafe { core::mem::transmute::<[u8; _], AllocaHeader>(bytes) };
            let is_readable =
                site.frame.is_multiple_of(16) && os::try_read_memory(site.frame, &mut [0; 16]);
            (is_readable && checksum == compute_checksum(start, site))
                .then(|| Alloca { range: start + REDZONE..start + REDZONE + size, site })
        });
        alloca.filter(|alloca| address < alloca.range.end.next_multiple_of(REDZONE) + REDZONE)
    }
}

/// If the poison at `pointer` is on this thread's stack and was left by a function that is no
/// longer running there, clears that part of the stack and returns true.
pub fn clear_if_stale(pointer: TaggedPointer) -> bool {
    let address = shadow().untag(pointer);
    let poison = shadow().find_poison(address);
    if !matches!(poison, Some(Poison::AllocaRedzone | Poison::StackRedzone | Poison::AfterScope))
        || Frame::from_fake_stack(address).is_some()
    {
        return false;
    }
    let contains_pointer = |frame: &LiveFrame| {
        frame.stack.contains(&pointer.to_bits())
            && find_stack(frame.stack.start) == find_stack(frame.stack.end - 1)
            && frame.stack.len() < MAX_SEARCH_DISTANCE
    };
    let Some(owner @ LiveFrame { function: Some(function), .. }) =
        find_frame(|frame| contains_pointer(frame).then(|| frame.clone()))
    else {
        return false;
    };
    let is_running = match poison {
        Some(Poison::AllocaRedzone) => Alloca::find_containing(address)
            .is_some_and(|alloca| alloca.site.frame_base() == owner.stack.end),
        _ => find_containing_frame(address).is_some_and(|frame| frame.layout.function == function),
    };
    if is_running {
        return false;
    }
    let granule = address - address % shadow().granule();
    shadow().clear(TaggedPointer::new(granule, shadow().get_tag(pointer)), shadow().granule());
    true
}
