//! Threads that really run at once.

mod support;

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use fastrand::Rng;
use prustsan_platform::ThreadId;
use prustsan_race_detector::{AccessKind, Slots, Stamp, ThreadClockSet, range, sync};

const ROUNDS: usize = 20_000;
const BLOCK: usize = 64;

/// Runs `step` for each round on two threads, which start it together. Returns both results.
fn run_in_lockstep<T: Send>(
    parent: &mut ThreadClockSet,
    step: impl Fn(&mut ThreadClockSet, usize, usize) -> T + Sync,
) -> [Vec<T>; 2] {
    let arrivals = AtomicUsize::new(0);
    let work = |mut clocks: ThreadClockSet, thread_index: usize| {
        let each = |round: usize| {
            // Only now and then, so that a busy machine does not spend its time switching.
            if round.is_multiple_of(50) {
                arrivals.fetch_add(1, Ordering::Relaxed);
                while arrivals.load(Ordering::Relaxed) < 2 * (round / 50 + 1) {
                    std::thread::yield_now();
                }
            }
            step(&mut clocks, thread_index, round)
        };
        (0..ROUNDS).map(each).collect()
    };
    std::thread::scope(|scope| {
        let spawn = |thread_index: usize| {
            let clocks = parent.spawn(ThreadId(thread_index as u32 + 1));
            scope.spawn(move || work(clocks, thread_index))
        };
        [0, 1].map(spawn).map(|thread| thread.join().unwrap())
    })
}

/// Some bytes of the round's block around its 28th, as a single access or as a range.
fn choose_bytes(memory: usize, round: usize, random: &mut Rng) -> Range<usize> {
    let block = memory + round * BLOCK;
    let [start, end] = [[28, 29], [24, 32], [28, 32], [0, BLOCK], [5, 43]][random.usize(..5)];
    block + start..block + end
}

#[test]
fn one_of_two_simultaneous_accesses_sees_the_other() {
    let (_, mut parent) = support::create_first_thread(Stamp::LAST_EPOCH);
    let memory = support::reserve_addresses(ROUNDS * BLOCK);
    let [first, second] = run_in_lockstep(&mut parent, |clocks, thread_index, round| {
        let mut random = Rng::with_seed((round * 2 + thread_index) as u64);
        let kind = if thread_index == round % 2 || random.bool() {
            AccessKind::Write
        } else {
            AccessKind::Read
        };
        !support::access(clocks, choose_bytes(memory, round, &mut random), kind).is_empty()
    });
    assert_eq!(first.into_iter().zip(second).filter(|&(one, other)| one || other).count(), ROUNDS);
}

#[test]
fn simultaneous_reads_are_both_remembered() {
    for unacquired in 0..2 {
        let (slots, mut parent) = support::create_first_thread(Stamp::LAST_EPOCH);
        let (memory, flag) =
            (support::reserve_addresses(ROUNDS * BLOCK), support::reserve_addresses(16));
        run_in_lockstep(&mut parent, |clocks, thread_index, round| {
            let mut random = Rng::with_seed((round * 2 + thread_index) as u64);
            for _ in 0..2 {
                let bytes = choose_bytes(memory, round, &mut random);
                assert_eq!(support::access(clocks, bytes, AccessKind::Read), []);
                sync::release(clocks, flag + thread_index * 8);
            }
        });
        sync::acquire(&mut parent, flag + (1 - unacquired) * 8);
        for middle in (0..ROUNDS).map(|round| memory + round * BLOCK + 28) {
            let conflict =
                support::access(&mut parent, middle..middle + 1, AccessKind::Write).remove(0);
            assert_eq!(slots.owner(conflict.stamp), Some(ThreadId(unacquired as u32 + 1)));
        }
    }
}

#[test]
fn neighbouring_bytes_do_not_race() {
    let (_, mut parent) = support::create_first_thread(1000);
    let (memory, flag) = (support::reserve_addresses(BLOCK), support::reserve_addresses(16));
    run_in_lockstep(&mut parent, |clocks, thread_index, round| {
        let mut random = Rng::with_seed((round * 2 + thread_index) as u64);
        let own = [memory..memory + 29, memory + 29..memory + BLOCK][thread_index].clone();
        for _ in 0..10 {
            let start = random.usize(own.clone());
            let kind = AccessKind::ALL[random.usize(..4)];
            assert_eq!(support::access(clocks, start..random.usize(start..own.end) + 1, kind), []);
        }
        sync::release(clocks, flag + thread_index * 8);
    });
}

#[test]
fn an_unobserved_thread_is_remembered_through_any_churn() {
    let (slots, mut parent) = support::create_first_thread(Stamp::LAST_EPOCH);
    let (memory, size) = (support::reserve_addresses(1 << 30), 1 << 30);
    let last = memory + size - 1..memory + size;
    let mut early = parent.spawn(ThreadId(1));
    support::access(&mut early, last, AccessKind::Write);
    early.finish();
    for id in 2..Slots::MAX_UNCLAIMED + 100 {
        let mut thread = parent.spawn(ThreadId(id as u32));
        support::access(&mut thread, memory + 8..memory + 16, AccessKind::Read);
        thread.finish();
    }
    let conflict = support::free(&mut parent, memory + 16..memory + size).remove(0);
    assert_eq!(slots.owner(conflict.stamp), Some(ThreadId(1)));
}

#[test]
fn a_detached_thread_frees_its_slot_and_its_last_accesses_still_race() {
    let (slots, mut parent) = support::create_first_thread(Stamp::LAST_EPOCH);
    let (memory, flag) = (support::reserve_addresses(1 << 12), support::reserve_addresses(16));
    for id in 1..100 {
        let (mut thread, own) = (parent.spawn(ThreadId(id)), memory + id as usize * 8);
        assert_eq!(thread.stamp().slot(), 1);
        sync::release(&mut thread, flag);
        support::access(&mut thread, own..own + 8, AccessKind::Write);
        let (last, _) = thread.finish();
        slots.record_retired(last, range::retire(last, own..own + 8));
        sync::acquire(&mut parent, flag);
    }
    let conflicts = support::access(&mut parent, memory..memory + 800, AccessKind::Read);
    let owners = conflicts.iter().map(|conflict| slots.owner(conflict.stamp).unwrap().0);
    assert!(owners.eq(1..100));
}

#[test]
fn a_renewed_read_and_a_simultaneous_write_see_each_other() {
    let (_, mut parent) = support::create_first_thread(Stamp::LAST_EPOCH);
    let (memory, flag) =
        (support::reserve_addresses(ROUNDS * BLOCK), support::reserve_addresses(16));
    let all = memory..memory + ROUNDS * BLOCK;
    // Leaves every granule shared, with an entry in the read sets of the next two threads.
    let mut readers = [1, 2, 3].map(|id| parent.spawn(ThreadId(id)));
    for reader in readers.iter_mut().rev() {
        assert_eq!(support::access(reader, all.clone(), AccessKind::Read), []);
        sync::release(reader, flag);
    }
    readers.into_iter().for_each(|reader| parent.acquire(&reader.finish().1));
    let [first, second] = run_in_lockstep(&mut parent, |clocks, thread_index, round| {
        let bytes =
            choose_bytes(memory, round, &mut Rng::with_seed((round * 2 + thread_index) as u64));
        let kind =
            if thread_index == round / 64 % 2 { AccessKind::Write } else { AccessKind::Read };
        !support::access(clocks, bytes, kind).is_empty()
    });
    assert_eq!(first.into_iter().zip(second).filter(|&(one, other)| one || other).count(), ROUNDS);
}
