//! Stacks taken through .eh_frame, which also describes code that has no frame pointers.
//!
//! The stack may be corrupt, so no address from it is trusted.

#![cfg_attr(not(test), no_std)]

extern crate alloc;

pub mod callers;
pub mod instrumented;
mod layout;

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ops::Range;

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, Encoding, EndianSlice, EvaluationResult,
    FrameDescriptionEntry, Location, NativeEndian, Register, RegisterRule, UnwindContext,
    UnwindContextStorage, UnwindExpression, UnwindSection, UnwindTableRow,
};
use prustsan_platform::arch::registers::{FRAME_POINTER, PC, PRESERVED, Registers, STACK_POINTER};
use prustsan_platform::arch::{PAGE, SignalContext};
use prustsan_platform::modules::LoadedModule;
use prustsan_platform::report_lock::with_report_lock;
use prustsan_platform::{Site, os};
use prustsan_threads::thread;

pub use layout::FrameLayout;

const MAX_FRAMES: usize = 250;
const WORD: usize = size_of::<usize>();

/// The stack from `site`, which is on this thread.
pub fn unwind(site: Site) -> Vec<usize> {
    with_report_lock(|| unwind_at_most(site, MAX_FRAMES))
}

/// As [`unwind`], of at most `depth` frames. It takes no lock, and some 4 KiB of the caller's stack.
#[inline(never)]
pub fn unwind_at_most(site: Site, depth: usize) -> Vec<usize> {
    let mut memory = Memory::above(site.frame);
    let mut registers = Registers::default();
    registers.set(PC, Some(site.pc));
    registers.set(FRAME_POINTER, Some(site.frame));
    registers.set(STACK_POINTER, memory.stack_pointer_at(site));
    Walk { memory, ..Walk::new(registers) }.return_addresses(depth)
}

/// The stack that a signal interrupted.
pub fn unwind_interrupted(context: SignalContext) -> Vec<usize> {
    with_report_lock(|| Walk::new(Registers::from_context(context)).return_addresses(MAX_FRAMES))
}

/// A call that has not returned.
#[derive(Clone, Debug)]
pub struct LiveFrame {
    /// One past an address in its current instruction.
    pub return_address: usize,
    /// Where its function starts, if .eh_frame says.
    pub function: Option<usize>,
    /// From its stack pointer to its caller's. Empty in the outermost frame, and meaningless in one
    /// that changes stacks.
    pub stack: Range<usize>,
    /// The registers that a call preserves, as this frame sees them, or 0 where that is unknown.
    pub registers: [usize; PRESERVED.len()],
}

impl LiveFrame {
    /// What that register holds, even if the function keeps no frame pointer in it.
    pub fn frame_pointer(&self) -> usize {
        let index = PRESERVED.iter().position(|&register| register == FRAME_POINTER);
        index.map_or(0, |index| self.registers[index])
    }
}

/// Calls `visit` with this thread's frames, innermost first, until it returns a value. It takes no
/// lock, and uses about 4 KiB of the caller's stack.
#[inline(never)]
pub fn find_frame<T>(mut visit: impl FnMut(&LiveFrame) -> Option<T>) -> Option<T> {
    /// Bounds the walk of a corrupt stack that has a cycle.
    const MAX_STEPS: usize = 1 << 24;
    let first = Registers::current();
    let mut walk = Walk { memory: Memory::above(first.get(STACK_POINTER)?), ..Walk::new(first) };
    (0..MAX_STEPS).map_while(|_| walk.next_live()).find_map(|frame| visit(&frame))
}

/// Reads words from addresses that may be wrong.
#[derive(Default)]
struct Memory {
    /// The live part of this thread's stack.
    stack: Range<usize>,
    /// The pages that were last found readable.
    probed: Range<usize>,
}

impl Memory {
    fn above(address: usize) -> Memory {
        let stack = thread::current().map(|thread| thread.stack.get());
        let stack = stack.filter(|stack| stack.contains(&address));
        Memory { stack: stack.map_or(0..0, |stack| address..stack.end), probed: 0..0 }
    }

    fn read_word(&mut self, address: usize) -> Option<usize> {
        let end = address.checked_add(WORD)?;
        let covers = |range: &Range<usize>| range.start <= address && end <= range.end;
        if !covers(&self.stack) && !covers(&self.probed) {
            os::try_read_memory(address, &mut [0; WORD]).then_some(())?;
            self.probed = os::get_enclosing_pages(address..end);
        }
        // SAFETY: readable, as checked above.
        Some(unsafe { (address as *const usize).read_unaligned() })
    }

    /// The frame pointer and the return address that a function saved on entry.
    fn frame_record(&mut self, frame: usize) -> Option<Site> {
        Some(Site { frame: self.read_word(frame)?, pc: self.read_word(frame.checked_add(WORD)?)? })
    }

    /// A site names no stack pointer, which a function without a frame pointer needs. It is just
    /// above the record of the call that the site made into the runtime.
    fn stack_pointer_at(&mut self, site: Site) -> Option<usize> {
        const MAX_RUNTIME_FRAMES: usize = 64;
        let mut own = Site::current();
        for _ in 0..MAX_RUNTIME_FRAMES {
            // A site in the runtime has a frame pointer.
            if own.frame == site.frame {
                break;
            }
            let caller = self.frame_record(own.frame)?;
            if (caller.pc, caller.frame) == (site.pc, site.frame) {
                return Some(own.frame_base());
            }
            own = caller;
        }
        None
    }
}

/// Storage for the rules of every integer and vector register. gimli's default is five times
/// larger.
struct Storage;

impl UnwindContextStorage<usize> for Storage {
    type Rules = [(Register, RegisterRule<usize>); 34];
    type Stack = Box<[UnwindTableRow<usize, Storage>; 4]>;
}

/// The registers in each frame, innermost first.
pub struct Walk {
    next: Option<Registers>,
    /// Where the function of the frame before `next` starts.
    function: Option<usize>,
    memory: Memory,
    context: UnwindContext<usize, Storage>,
}

type Section = EhFrame<EndianSlice<'static, NativeEndian>>;

/// What .eh_frame has on one function.
struct UnwindEntry {
    section: Section,
    bases: BaseAddresses,
    entry: FrameDescriptionEntry<EndianSlice<'static, NativeEndian>>,
}

impl UnwindEntry {
    fn find(module: &LoadedModule, pc: usize) -> Option<UnwindEntry> {
        let index = module.unwind_index()?;
        let bases = BaseAddresses::default().set_eh_frame_hdr(index as u64);
        // SAFETY: the table is mapped while a function of its module is on the stack.
        let header = EhFrameHdr::new(unsafe { module.get_bytes_from(index) }, NativeEndian);
        let header = header.parse(&bases, WORD as u8).ok()?;
        let start = header.eh_frame_ptr().direct().ok()?;
        let bases = bases.set_eh_frame(start);
        // SAFETY: the table is mapped while a function of its module is on the stack.
        let section = EhFrame::new(unsafe { module.get_bytes_from(start as usize) }, NativeEndian);
        let entry = header.table()?;
        let entry = entry.fde_for_address(&section, &bases, pc as u64, Section::cie_from_offset);
        Some(UnwindEntry { entry: entry.ok()?, section, bases })
    }
}

impl Walk {
    pub fn new(first: Registers) -> Walk {
        Walk {
            next: Some(first),
            function: None,
            memory: Memory::default(),
            context: UnwindContext::new_in(),
        }
    }

    fn return_addresses(self, depth: usize) -> Vec<usize> {
        self.take(depth).map(|frame| frame.return_address()).collect()
    }

    fn next_live(&mut self) -> Option<LiveFrame> {
        let frame = self.next()?;
        let start = frame.get(STACK_POINTER)?;
        let end = self.next.as_ref().and_then(|caller| caller.get(STACK_POINTER));
        Some(LiveFrame {
            return_address: frame.return_address(),
            function: self.function,
            stack: start..end.unwrap_or(start),
            registers: PRESERVED.map(|register| frame.get(register).unwrap_or(0)),
        })
    }

    fn caller(&mut self, frame: &Registers) -> Option<Registers> {
        self.function = None;
        let pc = frame.return_address().wrapping_sub(1);
        let caller = match LoadedModule::find(pc) {
            // A call through a wild pointer faults before any prologue has run.
            None if frame.is_interrupted
                && let Some(caller) = frame.get_caller_at_entry(|at| self.memory.read_word(at))
                && LoadedModule::find(caller.return_address()).is_some() =>
            {
                Some(caller)
            }
            module => module
                .and_then(|module| self.step_by_rules(&module, pc, frame))
                .or_else(|| self.step_by_frame_pointer(frame)),
        }?;
        let has_moved = caller.get(STACK_POINTER) != frame.get(STACK_POINTER);
        (has_moved && (caller.is_interrupted || caller.get(PC)? >= PAGE)).then_some(caller)
    }

    fn step_by_frame_pointer(&mut self, frame: &Registers) -> Option<Registers> {
        let record = frame.get(FRAME_POINTER)?;
        let site = self.memory.frame_record(record)?;
        let mut caller = Registers::default();
        caller.set(PC, Some(site.pc));
        caller.set(FRAME_POINTER, Some(site.frame));
        caller.set(STACK_POINTER, Some(Site { pc: 0, frame: record }.frame_base()));
        Some(caller)
    }

    fn step_by_rules(
        &mut self,
        module: &LoadedModule,
        pc: usize,
        frame: &Registers,
    ) -> Option<Registers> {
        let UnwindEntry { section, bases, entry } = UnwindEntry::find(module, pc)?;
        self.function = Some(entry.initial_address() as usize);
        let row = entry.unwind_info_for_address(&section, &bases, &mut self.context, pc as u64);
        let row = row.ok()?;

        let mut rules =
            Rules { section, encoding: entry.cie().encoding(), frame, memory: &mut self.memory };
        let base = rules.frame_base(row.cfa())?;
        let mut caller = frame.clone();
        caller.is_interrupted = entry.is_signal_trampoline();
        caller.set(PC, None);
        caller.set(STACK_POINTER, Some(base));
        for (register, rule) in row.registers() {
            caller.set(*register, rules.restore(*register, rule, base));
        }
        Some(caller)
    }
}

impl Iterator for Walk {
    type Item = Registers;

    fn next(&mut self) -> Option<Registers> {
        let frame = self.next.take()?;
        self.next = self.caller(&frame);
        Some(frame)
    }
}

/// What one frame's unwinding rules are applied to.
struct Rules<'a> {
    section: Section,
    encoding: Encoding,
    frame: &'a Registers,
    memory: &'a mut Memory,
}

impl Rules<'_> {
    fn frame_base(&mut self, rule: &CfaRule<usize>) -> Option<usize> {
        match rule {
            CfaRule::RegisterAndOffset { register, offset } => {
                self.frame.get(*register)?.checked_add_signed(*offset as isize)
            }
            CfaRule::Expression(expression) => self.evaluate(expression, None),
        }
    }

    fn restore(&mut self, own: Register, rule: &RegisterRule<usize>, base: usize) -> Option<usize> {
        let offset_by = |offset: &i64| base.checked_add_signed(*offset as isize);
        match rule {
            RegisterRule::SameValue => self.frame.get(own),
            RegisterRule::Register(other) => self.frame.get(*other),
            RegisterRule::Offset(offset) => self.memory.read_word(offset_by(offset)?),
            RegisterRule::ValOffset(offset) => offset_by(offset),
            RegisterRule::Expression(expression) => {
                let address = self.evaluate(expression, Some(base))?;
                self.memory.read_word(address)
            }
            RegisterRule::ValExpression(expression) => self.evaluate(expression, Some(base)),
            _ => None,
        }
    }

    fn evaluate(&mut self, code: &UnwindExpression<usize>, base: Option<usize>) -> Option<usize> {
        let mut machine = code.get(&self.section).ok()?.evaluation(self.encoding);
        if let Some(base) = base {
            machine.set_initial_value(base as u64);
        }
        let value = |word: usize| gimli::Value::Generic(word as u64);
        let mut state = machine.evaluate();
        loop {
            state = match state.ok()? {
                EvaluationResult::RequiresRegister { register, .. } => {
                    machine.resume_with_register(value(self.frame.get(register)?))
                }
                EvaluationResult::RequiresMemory { address, .. } => {
                    machine.resume_with_memory(value(self.memory.read_word(address as usize)?))
                }
                EvaluationResult::Complete => break,
                _ => return None,
            };
        }
        match machine.as_result().first()?.location {
            Location::Address { address } => Some(address as usize),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use super::*;

    #[inline(never)]
    fn own_frame() -> (LiveFrame, usize) {
        let local = black_box([0u8; 64]);
        let start = own_frame as *const () as usize;
        let frame = find_frame(|frame| (frame.function == Some(start)).then(|| frame.clone()));
        (frame.unwrap(), black_box(&local).as_ptr().addr())
    }

    #[test]
    fn finds_frame_containing_locals() {
        let (frame, local) = own_frame();
        assert!(frame.stack.contains(&local), "{frame:x?}");
    }

    #[test]
    fn random_stack_does_not_fault() {
        let mut random = fastrand::Rng::with_seed(4);
        let code = own_frame as *const () as usize;
        let mut noise = vec![0usize; 512];
        let base = noise.as_ptr().addr();
        for _ in 0..300 {
            noise.fill_with(|| match random.u8(..3) {
                0 => code + random.usize(..4096),
                1 => base + random.usize(..4096),
                _ => random.usize(..),
            });
            let mut first = Registers::default();
            first.set(PC, Some(code + random.usize(1..4096)));
            first.set(STACK_POINTER, Some(black_box(&noise).as_ptr().addr()));
            first.set(FRAME_POINTER, Some(base + 64));
            assert!((1..=50).contains(&Walk::new(first).return_addresses(50).len()));
        }
    }
}
