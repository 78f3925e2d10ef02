//! Dominators, stack lifetimes, loops and scalar evolution.
//!
//! Scalar evolution sees the function without the annotations that hold only in the absence of
//! undefined behaviour: no-wrap flags, `inbounds`, ranges, `llvm.assume` and `mustprogress`. Its
//! results are thus true in wrapping arithmetic, and of loops that never end.

use std::cell::{Cell, OnceCell};
use std::ffi::c_void;
use std::marker::PhantomData;
use std::ops::{Deref, RangeInclusive};
use std::ptr::NonNull;

use rustc_hash::FxHashSet;

use super::{Block, Function, Instruction, Module, Opcode, Value, bind_shim};

unsafe extern "C" {
    fn prustsan_create_analyses(
        analysis_manager: *mut c_void,
        function: Function,
    ) -> NonNull<AnalysisCache>;
    fn prustsan_delete_analyses(cache: NonNull<AnalysisCache>);
    fn prustsan_clone_blocks(blocks: *const Block, count: usize) -> Block;
}

thread_local! {
    /// Creating an [`Analyses`] frees LLVM's cached results, so only one may exist at a time.
    static IS_IN_USE: Cell<bool> = const { Cell::new(false) };
}

/// The analyses of one function. Drop it before changing the control flow except through its methods.
pub struct Analyses {
    cache: NonNull<AnalysisCache>,
    pub module: Module,
    pub function: Function,
    /// The allocas whose lifetimes have been computed.
    tracked_allocas: OnceCell<FxHashSet<Instruction>>,
    loop_count: OnceCell<usize>,
}

/// The shim's opaque `Analyses`.
#[repr(C)]
pub struct AnalysisCache([u8; 0], PhantomData<*mut c_void>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Loop<'a>(NonNull<c_void>, PhantomData<&'a Analyses>);

/// An expression of scalar evolution. Equal expressions are equal handles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Scev<'a>(NonNull<c_void>, PhantomData<&'a Analyses>);

/// An operation on two integer expressions.
#[derive(Clone, Copy)]
#[repr(C)]
pub enum ScevOperator {
    Add,
    Sub,
    UDiv,
    URem,
    UMax,
    UMin,
    SMax,
    SMin,
}

/// `start + step * i` in iteration `i` of the loop `of`.
#[derive(Clone, Copy)]
pub struct Recurrence<'a> {
    pub start: Scev<'a>,
    pub step: Scev<'a>,
    pub of: Loop<'a>,
}

impl Deref for Analyses {
    type Target = AnalysisCache;

    fn deref(&self) -> &AnalysisCache {
        unsafe { self.cache.as_ref() }
    }
}

impl Drop for Analyses {
    fn drop(&mut self) {
        unsafe { prustsan_delete_analyses(self.cache) };
        IS_IN_USE.set(false);
    }
}

bind_shim! { AnalysisCache, &'a AnalysisCache:
    /// `None` for the entry block and for an unreachable one.
    pub fn immediate_dominator(block: Block) -> Option<Block> = prustsan_immediate_dominator;
    pub fn dominates(first: Instruction, second: Instruction) -> bool = prustsan_dominates;
    /// A block dominates itself.
    pub fn block_dominates(first: Block, second: Block) -> bool = prustsan_block_dominates;
    pub fn innermost_loop(block: Block) -> Option<Loop<'a>> = prustsan_loop_of;
    /// `None` for pointers into different objects, and for different widths.
    pub fn subtract(left: Scev<'_>, right: Scev<'_>) -> Option<Scev<'a>> = prustsan_subtract_scevs;
    /// The backedge-taken count of the loop `of`, if it leaves only from `exiting`.
    pub fn exit_count(of: Loop<'_>, exiting: Block) -> Option<Scev<'a>> = prustsan_exit_count;
    pub fn bit_width(scev: Scev<'_>) -> u32 = prustsan_scev_bit_width;
    /// Whether `scev` is invariant in the loop `of`, and can be expanded on entry to it.
    pub fn is_invariant(scev: Scev<'_>, of: Loop<'_>) -> bool = prustsan_is_invariant;
    /// Returns the preheader, which is inserted if it is missing and that is possible.
    pub fn make_preheader(of: Loop<'_>) -> Option<Block> = prustsan_make_preheader;
    /// Gives the loop dedicated exits, and routes each outside use of its values through a phi there.
    pub fn form_lcssa(of: Loop<'_>) = prustsan_form_lcssa;
    fn expand_before(scev: Scev<'_>, next: Instruction) -> Value = prustsan_expand;
    fn track_lifetimes(allocas: *const Instruction, count: usize) = prustsan_track_lifetimes;
    fn is_alive_after(alloca: Instruction, at: Instruction) -> bool = prustsan_is_alive;
    fn count_loops() -> usize = prustsan_count_loops;
    fn create_scev(value: Value) -> Scev<'a> = prustsan_get_scev;
    fn create_integer_scev(value: Value) -> Option<Scev<'a>> = prustsan_get_integer_scev;
    fn create_constant(bit_width: u32, number: u64) -> Scev<'a> = prustsan_get_constant_scev;
    fn create_operation(operator: ScevOperator, left: Scev<'_>, right: Scev<'_>) -> Scev<'a> = prustsan_combine_scevs;
    fn compute_range(scev: Scev<'_>, minimum: &mut i64, maximum: &mut i64) = prustsan_signed_range;
}

impl Analyses {
    /// Panics if another `Analyses` exists on this thread.
    pub fn new(module: Module, function: Function) -> Analyses {
        assert!(!function.is_declaration() && !IS_IN_USE.replace(true));
        let cache = unsafe { prustsan_create_analyses(module.0.analysis_manager, function) };
        let (tracked_allocas, loop_count) = Default::default();
        Analyses { cache, module, function, tracked_allocas, loop_count }
    }

    /// Whether `alloca` is in scope at `at` on every path.
    pub fn is_alive(&self, alloca: Instruction, at: Instruction) -> bool {
        let tracked = self.tracked_allocas.get_or_init(|| {
            let allocas = self.function.instructions().filter(|it| it.opcode() == Opcode::Alloca);
            let allocas: Vec<Instruction> = allocas.collect();
            self.track_lifetimes(allocas.as_ptr(), allocas.len());
            allocas.into_iter().collect()
        });
        tracked.contains(&alloca) && self.is_alive_after(alloca, at.assert_attached())
    }

    /// For each loop, scalar evolution reads every condition that leads to it, which is quadratic.
    pub fn is_within_scev_budget(&self) -> bool {
        const MAX_LOOP_COUNT: usize = 400;
        *self.loop_count.get_or_init(|| self.count_loops()) <= MAX_LOOP_COUNT
    }

    pub fn get_scev(&self, value: Value) -> Scev<'_> {
        assert!(value.ty().is_pointer() || value.ty().bit_width().is_some());
        self.create_scev(value)
    }

    /// The expression for an integer of up to 64 bits, or for a pointer's address.
    pub fn get_integer_scev(&self, value: Value) -> Option<Scev<'_>> {
        let fits = value.ty().is_pointer() || value.ty().bit_width()? <= 64;
        fits.then(|| self.create_integer_scev(value))?
    }

    /// `number`, truncated to `bit_width` bits.
    pub fn get_constant_scev(&self, bit_width: u32, number: u64) -> Scev<'_> {
        assert!((1..=64).contains(&bit_width));
        self.create_constant(bit_width, number)
    }

    pub fn combine(&self, operator: ScevOperator, left: Scev, right: Scev) -> Scev<'_> {
        assert_eq!(self.bit_width(left), self.bit_width(right));
        self.create_operation(operator, left, right)
    }

    /// The signed range of an expression of up to 64 bits.
    pub fn signed_range(&self, scev: Scev) -> RangeInclusive<i64> {
        let (mut minimum, mut maximum) = (0, 0);
        self.compute_range(scev, &mut minimum, &mut maximum);
        minimum..=maximum
    }

    pub fn constant_value(&self, scev: Scev) -> Option<i64> {
        let (minimum, maximum) = self.signed_range(scev).into_inner();
        (minimum == maximum).then_some(minimum)
    }

    /// Emits the code for `scev`, whose operands dominate `next`, before `next`.
    pub fn expand_scev(&self, scev: Scev, next: Instruction) -> Value {
        self.expand_before(scev, next.assert_attached())
    }
}

bind_shim! { Loop<'a>, Loop<'a>:
    pub fn parent() -> Option<Loop<'a>> = prustsan_parent_loop;
    pub fn header() -> Block = prustsan_loop_header;
    /// The block that branches back to the header, if only one does.
    pub fn latch() -> Option<Block> = prustsan_loop_latch;
    pub fn can_clone() -> bool = prustsan_can_clone_loop;
    fn get_blocks(count: &mut usize) -> *const Block = prustsan_loop_blocks;
}

impl Loop<'_> {
    /// Includes the blocks of inner loops. The header comes first.
    pub fn blocks(self) -> Vec<Block> {
        let mut count = 0;
        unsafe { std::slice::from_raw_parts(self.get_blocks(&mut count), count) }.to_vec()
    }
}

bind_shim! { Scev<'a>, Scev<'a>:
    fn match_recurrence(start: &mut Scev<'a>, step: &mut Scev<'a>) -> Option<Loop<'a>> = prustsan_recurrence;
}

impl<'a> Scev<'a> {
    pub fn as_recurrence(self) -> Option<Recurrence<'a>> {
        let (mut start, mut step) = (self, self);
        let of = self.match_recurrence(&mut start, &mut step)?;
        Some(Recurrence { start, step, of })
    }
}

/// Clones the blocks of a loop in LCSSA form. Returns the clone of the first, which is unreachable.
pub fn clone_blocks(blocks: &[Block]) -> Block {
    assert!(!blocks.is_empty());
    unsafe { prustsan_clone_blocks(blocks.as_ptr(), blocks.len()) }
}
