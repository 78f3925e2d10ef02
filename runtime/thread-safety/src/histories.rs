//! Where every thread's history is kept, during its life and for a while after.

use alloc::boxed::Box;
use alloc::collections::{BTreeMap, VecDeque};
use alloc::vec::Vec;
use core::ops::Range;

use prustsan_options::options;
use prustsan_platform::ThreadId;
use prustsan_platform::sync::Mutex;
use prustsan_race_detector::history::{
    AccessIndex, AccessRecord, Event, EventCell, HeldLock, IndexedAccess, Segment, describe_access,
    iterate_accesses,
};
use prustsan_race_detector::{Conflict, Stamp};

use crate::suppressed_accesses;

/// Stock keeps up to this many events of a running thread, and logs more for the same work.
const MIN_EVENT_COUNT: usize = 3 * STOCK_PART_LENGTH;
/// Stock stores events in parts of this length, and keeps up to 64 parts of finished threads.
const STOCK_PART_LENGTH: usize = 32 << 10;
const MAX_FINISHED_PARTS: usize = 64;
/// Short histories stay beyond that limit, up to this total.
const MAX_FINISHED_EVENTS: usize = 512 << 10;

pub static HISTORIES: Mutex<Histories> = Mutex::new(Histories {
    running: BTreeMap::new(),
    finished: BTreeMap::new(),
    finish_order: VecDeque::new(),
    finished_event_count: 0,
    finished_part_count: 0,
    unused: Vec::new(),
});

pub struct Histories {
    running: BTreeMap<ThreadId, History>,
    finished: BTreeMap<ThreadId, History>,
    finish_order: VecDeque<ThreadId>,
    finished_event_count: usize,
    finished_part_count: usize,
    unused: Vec<&'static Segment>,
}

/// Oldest first.
type History = VecDeque<Part>;

struct Part {
    storage: Storage,
    /// Built when a race first needs it.
    index: Option<Box<AccessIndex>>,
}

enum Storage {
    Segment(&'static Segment),
    /// A finished thread's last segment, which is mostly far from full.
    Copy(Box<[EventCell]>),
}

impl Storage {
    fn events(&self) -> &[EventCell] {
        match self {
            Storage::Segment(segment) => segment.events(),
            Storage::Copy(events) => events,
        }
    }

    fn first_stamp(&self) -> Stamp {
        match self.events()[0].get() {
            Event::Stamp(stamp) => stamp,
            _ => unreachable!("a segment starts with its stamp"),
        }
    }

    fn segment(&self) -> Option<&'static Segment> {
        if let Storage::Segment(segment) = self { Some(segment) } else { None }
    }
}

fn count_events(history: &History) -> usize {
    history.iter().map(|part| part.storage.events().len()).sum()
}

impl Histories {
    fn get_mut(&mut self, thread: ThreadId) -> Option<&mut History> {
        self.running.get_mut(&thread).or(self.finished.get_mut(&thread))
    }

    /// The finished thread whose history must go next, if there are too many.
    fn get_expired(&self) -> Option<ThreadId> {
        let is_over_limit = self.finished_part_count > MAX_FINISHED_PARTS
            && self.finished_event_count > MAX_FINISHED_EVENTS;
        self.finish_order.front().copied().filter(|_| is_over_limit)
    }

    fn remove_finished(&mut self, thread: ThreadId) {
        if let Some(history) = self.finished.remove(&thread) {
            self.finish_order.pop_front();
            self.finished_event_count -= count_events(&history);
            self.finished_part_count -= count_events(&history).div_ceil(STOCK_PART_LENGTH);
            self.unused.extend(history.iter().filter_map(|part| part.storage.segment()));
        }
    }
}

fn get_max_segment_count() -> usize {
    (MIN_EVENT_COUNT << options().history_size.min(7)).div_ceil(Segment::MIN_FULL_LENGTH) + 1
}

pub fn open(thread: ThreadId) -> &'static Segment {
    add_segment(thread, Stamp::ORIGIN, [].into_iter())
}

/// Starts a segment for the calling `thread`. It replaces the oldest, if the history is full.
pub fn add_segment(
    thread: ThreadId,
    stamp: Stamp,
    holds: impl Iterator<Item = HeldLock>,
) -> &'static Segment {
    let get_expiring = |history: &History| {
        history.front().filter(|_| history.len() == get_max_segment_count())?.storage.segment()
    };
    if suppressed_accesses::has_suppressions() {
        let expiring = HISTORIES.lock().running.get(&thread).and_then(get_expiring);
        expiring.inspect(|segment| suppressed_accesses::retain(segment.events()));
    }
    let Histories { running, unused, .. } = &mut *HISTORIES.lock();
    let history = running.entry(thread).or_default();
    let reused = get_expiring(history).inspect(|_| _ = history.pop_front());
    let segment = reused.or_else(|| unused.pop()).unwrap_or_else(Segment::allocate);
    segment.restart(stamp, holds);
    history.push_back(Part { storage: Storage::Segment(segment), index: None });
    segment
}

pub fn close(thread: ThreadId) {
    let mut histories = HISTORIES.lock();
    let Some(mut history) = histories.running.remove(&thread) else { return };
    if let Some(Part { storage, .. }) = history.back_mut() {
        let copy = Storage::Copy(storage.events().into());
        histories.unused.extend(core::mem::replace(storage, copy).segment());
    }
    history.shrink_to_fit();
    histories.finished_event_count += count_events(&history);
    histories.finished_part_count += count_events(&history).div_ceil(STOCK_PART_LENGTH);
    histories.finished.insert(thread, history);
    histories.finish_order.push_back(thread);
    while let Some(expired) = histories.get_expired() {
        if suppressed_accesses::has_suppressions() {
            let parts = histories.finished[&expired].iter();
            let copies: Vec<_> = parts.map(|part| part.storage.events().to_vec()).collect();
            drop(histories);
            copies.iter().for_each(|events| suppressed_accesses::retain(events));
            histories = HISTORIES.lock();
        }
        histories.remove_finished(expired);
    }
}

/// Calls `visit` with the latest access of `thread` that `conflict` can be at `address`, and the
/// events of its segment.
fn find<T>(
    thread: ThreadId,
    conflict: &Conflict,
    address: usize,
    visit: impl FnOnce(&IndexedAccess, &[EventCell]) -> T,
) -> Option<T> {
    let mut histories = HISTORIES.lock();
    for Part { storage, index } in histories.get_mut(thread)?.iter_mut().rev() {
        let first = storage.first_stamp();
        if first != conflict.stamp && conflict.stamp.precedes_in_slot(first) {
            continue;
        }
        let index = index.get_or_insert_default();
        index.update(storage.events());
        if let Some(access) = index.find(address, conflict.stamp, conflict.kind) {
            return Some(visit(access, storage.events()));
        }
        if first != conflict.stamp
            && first != Stamp::ORIGIN
            && first.precedes_in_slot(conflict.stamp)
        {
            break;
        }
    }
    None
}

/// The earlier access of a race at `address`, unless that is too long ago.
pub fn describe(thread: ThreadId, conflict: &Conflict, address: usize) -> Option<AccessRecord> {
    find(thread, conflict, address, |access, events| describe_access(events, access.position))?
}

/// The hash of that access's stack and the end of its bytes, in constant time.
pub fn identify(thread: ThreadId, conflict: &Conflict, address: usize) -> Option<(u64, usize)> {
    find(thread, conflict, address, |access, _| (access.stack_hash, access.range.end))
}

/// The bytes of each access of `thread` under `last`, its last stamp, unless they are very many.
pub fn get_ranges(thread: ThreadId, last: Stamp) -> Option<Vec<Range<usize>>> {
    let mut histories = HISTORIES.lock();
    let parts = histories.get_mut(thread)?.iter().rev().take(2).map(|part| &part.storage);
    let mut ranges = Vec::new();
    for storage in parts {
        let accesses = iterate_accesses(storage.events());
        ranges.extend(accesses.filter(|(stamp, _)| *stamp == last).map(|(_, range)| range));
        if storage.first_stamp() != last {
            return Some(ranges);
        }
    }
    None
}

/// The stamp of each running thread's latest access.
pub fn latest_stamps() -> Vec<Stamp> {
    let get_latest = |history: &History| {
        let events = history.iter().rev().flat_map(|part| part.storage.events().iter().rev());
        let events = events.map(EventCell::get);
        events
            .skip_while(|event| !matches!(event, Event::Access { .. }))
            .find_map(|event| if let Event::Stamp(stamp) = event { Some(stamp) } else { None })
    };
    HISTORIES.lock().running.values().filter_map(get_latest).collect()
}
