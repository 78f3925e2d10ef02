//! Random schedules, in which the detector must agree with plain vector clocks that forget nothing.

mod support;

use std::collections::HashMap;
use std::ops::Range;

use fastrand::Rng;
use prustsan_abi::thread::{AtomicOperation, MemoryOrder};
use prustsan_platform::ThreadId;
use prustsan_race_detector::{
    AccessKind, Conflict, Slots, Stamp, ThreadClockSet, atomic, lifetime, range, sync,
};

/// Indexed by thread, with no reuse.
#[derive(Clone, Default)]
struct PlainClock(HashMap<u32, u64>);

impl PlainClock {
    fn join(&mut self, other: &PlainClock) {
        for (&thread, &time) in &other.0 {
            let known = self.0.entry(thread).or_default();
            *known = time.max(*known);
        }
    }
}

struct Thread {
    id: u32,
    clocks: ThreadClockSet,
    clock: PlainClock,
    observed: PlainClock,
    fenced: Option<PlainClock>,
}

impl Thread {
    fn new(id: u32, clocks: ThreadClockSet, mut clock: PlainClock) -> Thread {
        clock.0.insert(id, 1);
        Thread { id, clocks, clock, observed: PlainClock::default(), fenced: None }
    }

    fn release_clock(&mut self) -> PlainClock {
        let given = self.clock.clone();
        *self.clock.0.get_mut(&self.id).unwrap() += 1;
        given
    }
}

struct PastAccess {
    thread: u32,
    time: u64,
    range: Range<usize>,
    kind: AccessKind,
}

struct Run {
    random: Rng,
    slots: &'static Slots,
    memory: Range<usize>,
    threads: Vec<Thread>,
    ended: Vec<(prustsan_race_detector::VectorClock, PlainClock)>,
    created: u32,
    locks: [PlainClock; 3],
    /// For each atomic, the release sequences that its value belongs to, by their heads' threads.
    sequences: [HashMap<u32, PlainClock>; 2],
    past: Vec<PastAccess>,
    /// Accesses that have raced. The detector may have dropped what came before on their bytes.
    raced: Vec<Range<usize>>,
    races: usize,
    /// No race may be missed, even on bytes that have raced.
    keeps_raced: bool,
}

fn overlap(first: &Range<usize>, second: &Range<usize>) -> Range<usize> {
    first.start.max(second.start)..first.end.min(second.end)
}

impl Run {
    fn sync_address(&self, index: usize) -> usize {
        self.memory.end + 4096 + index * 4
    }

    /// Compares the detector's answer for an access with the oracle's.
    fn compare_with_oracle(
        &mut self,
        thread_index: usize,
        range: Range<usize>,
        kind: AccessKind,
        found: Vec<Conflict>,
    ) {
        let thread = &self.threads[thread_index];
        let racing: Vec<_> = (self.past.iter())
            .filter(|past| thread.clock.0.get(&past.thread).is_none_or(|&time| time < past.time))
            .filter(|past| past.kind.is_write() || kind.is_write())
            .filter(|past| !(past.kind.is_atomic() && kind.is_atomic()))
            .filter(|past| !overlap(&past.range, &range).is_empty())
            .collect();
        for conflict in &found {
            let owner = self.slots.owner(conflict.stamp).unwrap().0;
            let is_real = |byte: usize| {
                let has_byte = |past: &&PastAccess| overlap(&past.range, &range).contains(&byte);
                racing.iter().any(|past| {
                    (past.thread, past.kind) == (owner, conflict.kind) && has_byte(past)
                })
            };
            assert!(
                conflict.range.clone().all(is_real),
                "invented {conflict:?} for {kind:?} {range:x?}"
            );
        }
        self.races += usize::from(!found.is_empty());
        let is_found = |byte: usize| found.iter().any(|conflict| conflict.range.contains(&byte));
        let has_raced = |byte: usize| self.raced.iter().any(|raced| raced.contains(&byte));
        let mut racing_bytes = racing.iter().flat_map(|past| overlap(&past.range, &range));
        let missed =
            racing_bytes.find(|&byte| !is_found(byte) && (self.keeps_raced || !has_raced(byte)));
        assert_eq!(missed, None, "missed a race for {kind:?} {range:x?}");
        self.raced.extend(racing.iter().map(|past| overlap(&past.range, &range)));
        self.past.push(PastAccess {
            thread: thread.id,
            time: thread.clock.0[&thread.id],
            range,
            kind,
        });
    }

    fn access(&mut self, thread_index: usize, write_interval: u32) {
        let size = match self.random.u32(..8) {
            0 => self.random.usize(1..=self.memory.len()),
            _ => 1 << self.random.u32(..4),
        };
        let mut start = self.random.usize(self.memory.start..=self.memory.end - size);
        if self.random.u32(..4) != 0 {
            start &= !(size.next_power_of_two().min(8) - 1);
        }
        let kind = match (
            self.random.u32(..write_interval) == 0,
            self.random.u32(..write_interval.max(5)) == 0,
        ) {
            (false, false) => AccessKind::Read,
            (true, false) => AccessKind::Write,
            (false, true) => AccessKind::AtomicRead,
            (true, true) => AccessKind::AtomicWrite,
        };
        // Real threads do the same again, which is what the fast paths are for.
        let earlier = self.random.choice(self.past.iter().rev().take(12).collect::<Vec<_>>());
        let (start, size, kind) = match earlier.filter(|_| self.random.bool()) {
            Some(past) if past.range.len() < self.memory.len() => {
                (past.range.start, past.range.len(), past.kind)
            }
            _ => (start, size, kind),
        };
        let found =
            support::access(&mut self.threads[thread_index].clocks, start..start + size, kind);
        self.compare_with_oracle(thread_index, start..start + size, kind, found);
    }

    fn reallocate(&mut self, thread_index: usize) {
        let (block, clocks) = (self.memory.clone(), &mut self.threads[thread_index].clocks);
        let found = support::free(clocks, block.clone());
        let late = support::access(clocks, block.start + 3..block.start + 4, AccessKind::Read);
        assert_eq!(late.first().map(|conflict| conflict.kind), Some(AccessKind::Free));
        lifetime::allocate(clocks, block.clone());
        self.compare_with_oracle(thread_index, block, AccessKind::Write, found);
        self.past.drain(..self.past.len() - 1);
        self.raced.clear();
    }

    fn use_lock(&mut self, thread_index: usize) {
        let lock = self.random.usize(..self.locks.len());
        let (address, thread) = (self.sync_address(lock), &mut self.threads[thread_index]);
        if self.random.u32(..4) != 0 {
            sync::acquire(&mut thread.clocks, address);
            thread.clock.join(&self.locks[lock]);
        }
        if self.random.u32(..4) != 0 {
            sync::release(&mut thread.clocks, address);
            self.locks[lock].join(&thread.release_clock());
        }
    }

    fn use_atomic(&mut self, thread_index: usize) {
        let index = self.random.usize(..self.sequences.len());
        let order = MemoryOrder(self.random.u32(..6));
        let effects = [AtomicOperation::LOAD, AtomicOperation::STORE, AtomicOperation::UPDATE]
            [self.random.usize(..3)];
        let (address, operation) =
            (self.sync_address(8 + index), AtomicOperation::new(effects, order, 4));
        let (thread, sequences) = (&mut self.threads[thread_index], &mut self.sequences[index]);
        // Here the detector lets every sequence go on, as its documentation says.
        if effects == AtomicOperation::STORE && !order.releases() && sequences.len() > 1 {
            return;
        }
        if effects == AtomicOperation::LOAD {
            atomic::load(&mut thread.clocks, address, order, || ());
        } else {
            let guard = atomic::begin(&mut thread.clocks, address, operation);
            atomic::end(&mut thread.clocks, address, operation, guard).release(&mut thread.clocks);
        }
        if operation.loads() {
            let select_clock =
                if order.acquires() { &mut thread.clock } else { &mut thread.observed };
            sequences.values().for_each(|clock| select_clock.join(clock));
        } else {
            sequences.retain(|&head, _| head == thread.id);
        }
        if operation.stores()
            && let Some(clock) =
                if order.releases() { Some(thread.release_clock()) } else { thread.fenced.clone() }
        {
            sequences.entry(thread.id).or_default().join(&clock);
        }
    }

    fn fence(&mut self, thread_index: usize) {
        let (order, thread) = (MemoryOrder(self.random.u32(2..6)), &mut self.threads[thread_index]);
        atomic::fence(&mut thread.clocks, order);
        if order.acquires() {
            thread.clock.join(&thread.observed);
        }
        if order.releases() {
            thread.fenced = Some(thread.release_clock());
        }
    }

    fn change_threads(&mut self, thread_index: usize, max_thread_count: usize) {
        let count = self.threads.len();
        let thread = &mut self.threads[thread_index];
        match self.random.u32(..3) {
            0 if count < max_thread_count => {
                self.created += 1;
                let mut clocks = thread.clocks.spawn(ThreadId(self.created));
                if self.keeps_raced {
                    clocks.conflicts.keep_raced_entries();
                }
                let child = Thread::new(self.created, clocks, thread.release_clock());
                self.threads.push(child);
            }
            1 if count > 1 && (max_thread_count < 8 || count == max_thread_count) => {
                let thread = self.threads.swap_remove(thread_index);
                let (last, clock) = thread.clocks.finish();
                if self.random.bool() {
                    self.ended.push((clock, thread.clock));
                } else {
                    self.slots.record_retired(last, range::retire(last, self.memory.clone()));
                }
            }
            _ => {
                if let Some((clock, plain)) = self.ended.pop() {
                    thread.clocks.acquire(&clock);
                    thread.clocks.detect_single_threaded();
                    thread.clock.join(&plain);
                }
            }
        }
    }
}

/// Returns how many races were found.
fn run(seed: u64, last_epoch: u32, keeps_raced: bool) -> usize {
    let (slots, mut first) = support::create_first_thread(last_epoch);
    if keeps_raced {
        first.conflicts.keep_raced_entries();
    }
    let mut random = Rng::with_seed(seed);
    // Some blocks straddle a page.
    let start = support::reserve_addresses(3 * 4096) + 4096 - 8 * random.usize(..6);
    let size = [8, 16, 64, 256][random.usize(..4)];
    let (max_thread_count, write_interval) =
        ([2, 3, 5, 20][random.usize(..4)], 1 << random.u32(1..6));
    let access_weight = [2, 6, 20][random.usize(..3)];
    let mut run = Run {
        random,
        slots,
        memory: start..start + size,
        threads: vec![Thread::new(0, first, PlainClock::default())],
        ended: Vec::new(),
        created: 0,
        locks: Default::default(),
        sequences: Default::default(),
        past: Vec::new(),
        raced: Vec::new(),
        races: 0,
        keeps_raced,
    };
    for _ in 0..600 {
        let thread_index = run.random.usize(..run.threads.len());
        match run.random.u32(..12 + access_weight) {
            0..4 => run.use_lock(thread_index),
            4..8 => run.use_atomic(thread_index),
            8 => run.fence(thread_index),
            9..12 => run.change_threads(thread_index, max_thread_count),
            _ if run.raced.len() > 6 => run.reallocate(thread_index),
            _ => run.access(thread_index, write_interval),
        }
    }
    run.races
}

fn run_all(seeds: Range<u64>, last_epoch: u32, keeps_raced: bool) {
    let each = |seed| {
        std::panic::catch_unwind(|| run(seed, last_epoch, keeps_raced))
            .unwrap_or_else(|_| panic!("seed {seed}"))
    };
    let races: usize = seeds.clone().map(each).sum();
    assert!(races > seeds.count() * 10, "only {races} races, which proves little");
}

#[test]
fn no_race_is_missed_or_invented() {
    run_all(0..600, Stamp::LAST_EPOCH, false);
}

#[test]
fn detects_races_after_epoch_overflow() {
    run_all(1000..1300, 5, false);
}

#[test]
fn detects_every_further_race_while_raced_entries_are_kept() {
    run_all(2000..2300, Stamp::LAST_EPOCH, true);
}
