//! Emits the checks of plain accesses: an inline test of the shadow, and a call if that fails.

use std::cell::Cell;
use std::mem::offset_of;

use prustsan_abi::thread::{self as abi, GRANULE, SHARED, ThreadState, head_mask, read_mask};
use rustc_hash::FxHashMap;

use super::build_local_field;
use super::policy::{Class, MAX_INLINE_SIZE, updates_vtable};
use crate::access::{Access, MemIntrinsic, find_used_lanes};
use crate::llvm::IntPredicate::NE;
use crate::llvm::{Builder, Call, Function, Instruction, Likelihood, Linkage, Module, Value};
use crate::plan::{self, Plan, Site};
use crate::target::get_target;

/// In a function with more checks, each is a plain call: so many blocks compile too slowly.
const MAX_INLINE_CHECKS: usize = 4000;

/// Bytes at a constant distance from a pointer.
#[derive(Clone, Copy)]
pub struct Span {
    pub base: Value,
    pub offset: i64,
    pub size: u64,
    /// What the IR claims of the first byte's address: a power of two, and its remainder by that.
    /// A false claim can make the inline test pass wrongly, but the runtime never relies on it.
    pub alignment: (u64, u64),
}

impl Span {
    /// Whether this is a scalar that one cell decides.
    fn has_one_cell(self) -> bool {
        let fits = match self.alignment {
            (GRANULE, remainder) => remainder + self.size <= GRANULE,
            _ => self.size < GRANULE,
        };
        fits && self.size.is_power_of_two()
    }
}

pub enum CheckKind {
    Span(Span),
    /// A store of this vtable pointer.
    Vtable(Span, Value),
    Range {
        pointer: Value,
        size: Value,
    },
    /// The pointer, size, stride and repeats of a loop's access.
    Strided([Value; 4]),
    /// One of any extent.
    Access(Access),
}

pub struct Check {
    pub before: Instruction,
    /// The access whose debug location a report names.
    pub source: Instruction,
    pub kind: CheckKind,
    pub is_write: bool,
    pub hotness: Hotness,
}

/// How often a check is expected to run, which decides the size of its inline test.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hotness {
    Cold,
    OutsideLoops,
    Loop,
    TightLoop,
}

impl Check {
    /// Merges `next`, a later check of the group, if both are adjacent vectors of an unrolled loop.
    /// They run together and have one debug location, so a report differs only in its size.
    fn merge_adjacent(&mut self, next: &Check) -> bool {
        let (CheckKind::Span(span), CheckKind::Span(more)) = (&mut self.kind, &next.kind) else {
            return false;
        };
        let value = if next.is_write { next.source.operand(0) } else { next.source.value() };
        let continues = more.base == span.base
            && more.offset == span.offset + span.size as i64
            && value.ty().lane_count().is_some()
            && next.is_write == self.is_write
            && next.source.has_same_location(self.source);
        if continues {
            span.size += more.size;
        }
        continues
    }
}

pub fn collect_checks(module: Module, plan: &Plan<Class>) -> Vec<Check> {
    let mut checks = Vec::new();
    for group in &plan.checks {
        let mut members = Vec::new();
        add_group(module, plan, group, &mut members);
        members.dedup_by(|next, last| last.merge_adjacent(next));
        checks.append(&mut members);
    }
    checks.extend(
        plan.irregular.iter().map(|&(access, _)| make_check(access, CheckKind::Access(access))),
    );
    checks
}

fn make_check(access: Access, kind: CheckKind) -> Check {
    let Access { instruction, is_write, .. } = access;
    Check {
        before: instruction,
        source: instruction,
        kind,
        is_write,
        hotness: Hotness::OutsideLoops,
    }
}

/// The members run together, so a write also subsumes an earlier read, and what one declares of
/// its alignment holds for all.
fn add_group(module: Module, plan: &Plan<Class>, group: &plan::Check, checks: &mut Vec<Check>) {
    let members = || group.members.iter().map(|&member| &plan.sites[member]);
    let best = members().max_by_key(|site| site.access.alignment).expect("a check has members");
    let modulus = best.access.alignment.clamp(1, GRANULE);
    for site @ &Site { access, base, offset, size, .. } in members() {
        let span = |offset: i64, size| Span {
            base,
            offset,
            size,
            alignment: (modulus, (offset - best.offset) as u64 % modulus),
        };
        let is_written = |other: &Site<Class>| {
            let ends = [site, other].map(|site| site.offset + site.size as i64);
            other.access.is_write && other.offset <= offset && ends[0] <= ends[1]
        };
        let instruction = access.instruction;
        if let Some(used) = find_used_lanes(instruction) {
            let lane = module.store_size(instruction.ty().scalar_type());
            let (mut start, is_packed) = (offset, lane * used.len() as u64 != size);
            for run in used.chunk_by(|one, next| one == next).filter(|_| !is_packed) {
                let length = run.len() as u64 * lane;
                checks.extend(
                    run[0].then(|| make_check(access, CheckKind::Span(span(start, length)))),
                );
                start += length as i64;
            }
            checks
                .extend(is_packed.then(|| make_check(access, CheckKind::Span(span(offset, size)))));
        } else if updates_vtable(instruction) && instruction.operand(0).ty().is_pointer() {
            let kind = CheckKind::Vtable(span(offset, size), instruction.operand(0));
            checks.push(make_check(access, kind));
        } else if access.is_write || !members().any(is_written) {
            checks.push(make_check(access, CheckKind::Span(span(offset, size))));
        }
    }
}

/// How a check tests the shadow before it calls the runtime.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TestStyle {
    None,
    /// In IR, with the call in a block of its own.
    Branch,
    /// For unoptimized code: the test and the call of a scalar access are one assembly statement.
    Assembly,
}

/// Returns the operations that must become calls to the runtime instead.
pub fn emit_checks(
    module: Module,
    function: Function,
    checks: Vec<Check>,
    style: TestStyle,
    shadow_offset: u64,
) -> Vec<(Call, MemIntrinsic)> {
    let is_slow_to_compile = style == TestStyle::Branch && checks.len() > MAX_INLINE_CHECKS;
    let style = if is_slow_to_compile { TestStyle::None } else { style };
    let mut by_instruction: FxHashMap<Instruction, Vec<Check>> = FxHashMap::default();
    checks
        .into_iter()
        .for_each(|check| by_instruction.entry(check.before).or_default().push(check));
    let instructions: Vec<Instruction> =
        function.instructions().filter(|it| by_instruction.contains_key(it)).collect();
    let mut replaced = Vec::new();
    // From the end, so that each split moves few instructions.
    for instruction in instructions.into_iter().rev() {
        let checks = &by_instruction[&instruction];
        let is_long = |check: &Check| matches!(check.kind, CheckKind::Access(_));
        match MemIntrinsic::from_replaceable_call(instruction)
            .filter(|_| checks.iter().any(is_long))
        {
            Some(call) => replaced.push(call),
            None => checks
                .iter()
                .for_each(|check| Emitter::new(module, check, style, shadow_offset).emit_check()),
        }
    }
    replaced
}

/// The cells that an inline test reads.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Plane {
    Head {
        is_write: bool,
    },
    /// The thread's read cells.
    Read,
}

impl Plane {
    const ALL: [Plane; 3] =
        [Plane::Head { is_write: false }, Plane::Head { is_write: true }, Plane::Read];

    fn get_mask(self, offset: u64, size: u64) -> u64 {
        match self {
            Plane::Head { is_write } => head_mask(offset, size, is_write),
            Plane::Read => read_mask(offset, size),
        }
    }
}

struct Emitter<'a> {
    module: Module,
    builder: Builder,
    check: &'a Check,
    style: TestStyle,
    shadow_offset: u64,
}

impl Emitter<'_> {
    fn new(module: Module, check: &Check, style: TestStyle, shadow_offset: u64) -> Emitter<'_> {
        let builder = Builder::before(module, check.before);
        builder.copy_debug_location(check.source);
        let style = if check.hotness == Hotness::Cold { TestStyle::None } else { style };
        Emitter { module, builder, check, style, shadow_offset }
    }

    fn emit_check(&self) {
        let builder = &self.builder;
        match self.check.kind {
            CheckKind::Span(span) if self.style == TestStyle::Assembly && span.has_one_cell() => {
                self.emit_assembly_test(span)
            }
            CheckKind::Span(span) => {
                self.emit_inline_test(span);
                let pointer = builder.build_offset(span.base, span.offset);
                self.call_runtime_check(pointer, self.module.const_i64(span.size));
            }
            CheckKind::Vtable(span, new) => {
                self.emit_inline_test(span);
                let arguments = [builder.build_offset(span.base, span.offset), new];
                self.call_entry(abi::UPDATE_VTABLE, &arguments);
            }
            CheckKind::Range { pointer, size } => self.call_runtime_check(pointer, size),
            CheckKind::Strided(arguments) => {
                let name = if self.check.is_write { abi::WRITE_STRIDED } else { abi::READ_STRIDED };
                self.call_entry(name, &arguments);
            }
            CheckKind::Access(access) => {
                for lane in access.build_ranges(builder) {
                    builder.position_before(self.check.before);
                    if let Some(enabled) = lane.enabled {
                        builder.begin_if(enabled, Likelihood::Unknown, self.check.before);
                    }
                    self.call_runtime_check(lane.pointer, lane.size);
                }
            }
        }
    }

    fn emit_assembly_test(&self, span: Span) {
        let is_write = self.check.is_write;
        let plane = Plane::Head { is_write };
        let mask = match span.alignment {
            (GRANULE, remainder) => self.module.const_i64(plane.get_mask(remainder, span.size)),
            _ => self.load_variable_mask(span, plane),
        };
        let entry = if is_write { abi::WRITES } else { abi::READS }[span.size.ilog2() as usize];
        let pointer = self.builder.build_offset(span.base, span.offset);
        let name = format!("{entry}{}", abi::PRESERVE_MOST);
        get_target(self.module).build_head_test(
            &self.builder,
            self.shadow_offset,
            pointer,
            mask,
            &name,
        );
    }

    fn call_runtime_check(&self, pointer: Value, size: Value) {
        let (scalars, range) = match self.check.is_write {
            true => (abi::WRITES, abi::WRITE_RANGE),
            false => (abi::READS, abi::READ_RANGE),
        };
        match size.as_unsigned().filter(|&size| size.is_power_of_two() && size <= GRANULE) {
            Some(size) => self.call_entry(scalars[size.ilog2() as usize], &[pointer]),
            None => self.call_entry(range, &[pointer, size]),
        }
    }

    /// After an inline test, the entry point saves registers, which makes a check a third shorter, and
    /// does not repeat the test.
    fn call_entry(&self, name: &str, arguments: &[Value]) {
        if self.has_inline_test() {
            return self
                .builder
                .call_preserving(&format!("{name}{}", abi::PRESERVE_MOST), arguments);
        }
        self.builder.call_runtime(name, arguments);
    }

    fn has_inline_test(&self) -> bool {
        use CheckKind::{Span, Vtable};
        self.style == TestStyle::Branch
            && matches!(self.check.kind, Span(it) | Vtable(it, _) if it.size <= MAX_INLINE_SIZE)
    }

    /// Moves into a block that is skipped if the shadow shows the access already.
    fn emit_inline_test(&self, span: Span) {
        if !self.has_inline_test() {
            return;
        }
        let (builder, before) = (&self.builder, self.check.before);
        let (is_miss, head) =
            self.build_cell_test(span, Plane::Head { is_write: self.check.is_write });
        let jump = builder.begin_if(is_miss, Likelihood::Rare, before);
        // Outside tight loops the runtime tests the read cell, which keeps the code small.
        if self.check.hotness == Hotness::TightLoop && !self.check.is_write {
            let (call, second_test) =
                (jump.split_block(), before.block().function().append_block());
            let miss_block = head.block().successors().next().expect("`begin_if` added a branch");
            builder.reopen_block(miss_block);
            let shared = builder.build_and(head.value(), SHARED);
            let is_shared = builder.build_icmp(NE, shared, 0);
            builder.build_branch(is_shared, Likelihood::Unknown, second_test, call);
            builder.position_at_end(second_test);
            let (is_miss, _) = self.build_cell_test(span, Plane::Read);
            builder.build_branch(is_miss, Likelihood::Rare, call, before.block());
            builder.position_before(jump);
        }
        builder.copy_debug_location(self.check.source);
    }

    fn load_local_field(&self, offset: usize) -> Value {
        let field = build_local_field(&self.builder, offset);
        self.builder.build_load(self.module.int_type(64), field).value()
    }

    /// Whether the cells in `plane` fail to show the access, and the load of one of them.
    fn build_cell_test(&self, span: Span, plane: Plane) -> (Value, Instruction) {
        let (distance, stamp) = match plane {
            Plane::Head { .. } => (None, offset_of!(ThreadState, stamp)),
            Plane::Read => {
                (Some(offset_of!(ThreadState, read_plane)), offset_of!(ThreadState, read_stamp))
            }
        };
        let distance = distance.map_or(self.module.const_i64(0), |it| self.load_local_field(it));
        let (stamp, loaded) = (self.load_local_field(stamp), Cell::new(None));
        let differences = self.build_cell_difference(span, plane, |offset| {
            let address = self.build_cell_address(distance, span.base, offset);
            let cell = self.builder.build_load(self.module.int_type(64), address);
            loaded.set(Some(cell));
            self.builder.build_xor(cell.value(), stamp)
        });
        let is_miss = self.builder.build_icmp(NE, differences, 0);
        (is_miss, loaded.get().expect("an access has a cell"))
    }

    /// A word that is zero if the cells show the access. `cell` compares one with the stamp.
    fn build_cell_difference(
        &self,
        span: Span,
        plane: Plane,
        cell: impl Fn(i64) -> Value,
    ) -> Value {
        let builder = &self.builder;
        let mask = |offset, size| plane.get_mask(offset, size);
        let (modulus, remainder) = span.alignment;
        if modulus < GRANULE && span.size < GRANULE {
            return builder.build_and(cell(span.offset), self.load_variable_mask(span, plane));
        }
        // The offset and mask of each cell to test. If the alignment is unknown, masks cover whole granules.
        let mut tests: Vec<(i64, u64)> = Vec::new();
        let (mut done, mut start) = (0, if modulus == GRANULE { remainder } else { 0 });
        while done < span.size {
            let size = (span.size - done).min(GRANULE - start);
            let bytes = if modulus == GRANULE { mask(start, size) } else { mask(0, GRANULE) };
            tests.push((span.offset + done as i64 - start as i64, bytes));
            (done, start) = (done + size, 0);
        }
        if modulus < GRANULE {
            tests.push((span.offset + span.size as i64 - 1, mask(0, GRANULE)));
        }
        let either = |one, other| builder.build_or(one, other);
        let same_mask = tests.chunk_by(|one, next| one.1 == next.1).filter_map(|same_mask| {
            let cells = same_mask.iter().map(|&(offset, _)| cell(offset)).reduce(either)?;
            Some(builder.build_and(cells, same_mask[0].1))
        });
        same_mask.reduce(either).expect("an access has a byte")
    }

    /// Whole granules are added last, so that accesses off one base share the rest.
    fn build_cell_address(&self, distance: Value, base: Value, offset: i64) -> Value {
        let (builder, within) = (&self.builder, offset.rem_euclid(GRANULE as i64));
        let address = builder.build_address(builder.build_offset(base, within));
        let target = get_target(self.module).parameters();
        let mut index = builder.build_and(address, target.thread_address_mask);
        let shadow_displacement = i32::try_from(self.shadow_offset).unwrap_or_else(|_| {
            index = builder.build_add(index, self.shadow_offset);
            0
        });
        let index = builder.build_cast(index, self.module.ptr_type());
        let displacement = i64::from(shadow_displacement) + offset - within;
        builder.build_offset(builder.build_ptr_add(index, distance), displacement)
    }

    /// Loads the mask from a table, by the offset of `span` in its granule.
    fn load_variable_mask(&self, span: Span, plane: Plane) -> Value {
        let (module, builder, word) = (self.module, &self.builder, self.module.int_type(64));
        let name = "__prustsan_test_masks_v2";
        let table = module.get_variable(name).unwrap_or_else(|| {
            let rows = Plane::ALL
                .into_iter()
                .flat_map(|plane| (0..GRANULE).map(move |size| (plane, size)));
            let masks = rows.flat_map(|(plane, size)| {
                (0..GRANULE).map(move |offset| module.const_i64(plane.get_mask(offset, size)))
            });
            let masks = word.const_array(&masks.collect::<Vec<_>>());
            let table = module.define_variable(name, masks, Linkage::Internal);
            table.set_read_only(true);
            table.set_alignment(64);
            table.make_link_once(module);
            table
        });
        let index = Plane::ALL.iter().position(|&it| it == plane).expect("`ALL` lists every plane");
        let row = (index as u64 * GRANULE + span.size) * GRANULE * 8;
        let address = builder
            .build_address(builder.build_offset(span.base, span.offset.rem_euclid(GRANULE as i64)));
        let column = builder.build_shl(builder.build_and(address, GRANULE - 1), 3);
        builder
            .build_load(
                word,
                builder.build_ptr_add(builder.build_offset(table.value(), row as i64), column),
            )
            .value()
    }
}
