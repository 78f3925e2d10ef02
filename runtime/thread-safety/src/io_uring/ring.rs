//! Reading the entries of one ring.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;
use core::ffi::c_int;
use core::ops::Range;

use prustsan_checker::DescriptorEvent;
use prustsan_platform::os;

use super::layout::*;
use crate::task::Task;

/// An address is zero while its part of the ring is not mapped.
#[derive(Default)]
pub struct Ring {
    pub descriptor: c_int,
    /// Zero under liburing, which says how far it submits.
    pub submission_tail: usize,
    pub completion_tail: usize,
    /// `None` under liburing, which maps the ring itself.
    parameters: Option<Parameters>,
    flags: u32,
    /// The array of indexes into `submissions`, or zero for the identity.
    indexes: usize,
    submissions: Queue,
    completions: Queue,
    /// By `user_data`.
    receives: BTreeMap<u64, Receives>,
}

/// Requests with the same `user_data` cannot be told apart, so all stay until none is pending.
#[derive(Default)]
struct Receives {
    descriptors: BTreeSet<c_int>,
    pending_count: usize,
}

#[derive(Default)]
struct Queue {
    entries: usize,
    capacity: u32,
    /// The position of the first entry that has not been read.
    cursor: u32,
}

impl Queue {
    fn new(entries: usize, capacity: u32) -> Queue {
        Queue { entries, capacity, cursor: 0 }
    }

    /// Moves the cursor to `tail`, and returns the indexes of the entries that it passes.
    fn advance_to(&mut self, tail: u32) -> impl Iterator<Item = usize> + use<> {
        let count = tail.wrapping_sub(core::mem::replace(&mut self.cursor, tail));
        let (count, mask) = (count.min(self.capacity), self.capacity - 1);
        (1..=count).rev().map(move |distance| (tail.wrapping_sub(distance) & mask) as usize)
    }
}

/// Reads element `index` of the array at `start`, unless the program has not mapped it.
fn read_element<T: Copy>(start: usize, index: usize) -> Option<T> {
    // SAFETY: a ring is unregistered before it is unmapped, and `add_mapping` has checked the size.
    (start != 0).then(|| unsafe { (start as *const T).add(index).read_volatile() })
}

impl Ring {
    pub fn from_parameters(descriptor: c_int, parameters: Parameters) -> Ring {
        Ring {
            descriptor,
            parameters: Some(parameters),
            flags: parameters.flags,
            submissions: Queue::new(0, parameters.sq_entries),
            completions: Queue::new(0, parameters.cq_entries),
            ..Ring::default()
        }
    }

    /// # Safety
    /// liburing has initialized `ring`.
    pub unsafe fn from_library(ring: &LibraryRing) -> Ring {
        Ring {
            descriptor: ring.descriptor,
            completion_tail: ring.cq_tail,
            flags: ring.flags,
            submissions: Queue::new(ring.sqes, unsafe { *ring.sq_entries }),
            completions: Queue::new(ring.cqes, unsafe { *ring.cq_entries }),
            ..Ring::default()
        }
    }

    /// How many elements of the basic size each entry takes, given the flag that doubles it.
    fn get_stride(&self, flag: u32) -> usize {
        1 + usize::from(self.flags & flag != 0)
    }

    /// The program has mapped `bytes` from `offset` in the ring's descriptor.
    pub fn add_mapping(&mut self, offset: usize, bytes: Range<usize>) {
        let Some(parameters) = self.parameters else { return };
        let pages = os::get_enclosing_pages(bytes);
        let locate = |offset: u32, count: u32, size: usize| {
            let start = pages.start + offset as usize;
            if start + count as usize * size <= pages.end { start } else { 0 }
        };
        if offset == OFFSET_SQES {
            let size = size_of::<Submission>() * self.get_stride(SETUP_SQE128);
            self.submissions.entries = locate(0, parameters.sq_entries, size);
        }
        if offset == OFFSET_SQ_RING {
            self.submission_tail = locate(parameters.sq_tail_offset, 1, size_of::<u32>());
            if self.flags & SETUP_NO_SQARRAY == 0 {
                self.indexes =
                    locate(parameters.sq_array_offset, parameters.sq_entries, size_of::<u32>());
            }
        }
        // Either mapping holds both queues, and a program that makes both uses the second.
        if offset == OFFSET_CQ_RING || offset == OFFSET_SQ_RING && self.completion_tail == 0 {
            let size = size_of::<Completion>() * self.get_stride(SETUP_CQE32);
            self.completion_tail = locate(parameters.cq_tail_offset, 1, size_of::<u32>());
            self.completions.entries = locate(parameters.cqes_offset, parameters.cq_entries, size);
        }
    }

    pub fn uses_memory(&self, pages: &Range<usize>) -> bool {
        let tails = [self.submission_tail, self.completion_tail];
        let arrays = [self.indexes, self.submissions.entries, self.completions.entries];
        tails.iter().chain(&arrays).any(|address| pages.contains(address))
    }

    pub fn release(&self, task: &mut Task) {
        if self.completion_tail != 0 {
            task.release(self.completion_tail);
        }
    }

    /// As [`Ring::submit`], up to the tail that the kernel sees.
    pub fn submit_published(&mut self, task: &mut Task) -> Vec<DescriptorEvent> {
        read_element(self.submission_tail, 0).map_or_default(|tail| self.submit(task, tail))
    }

    /// Releases the new entries before `tail`, and lists what they do to descriptors.
    pub fn submit(&mut self, task: &mut Task, tail: u32) -> Vec<DescriptorEvent> {
        let mut events = Vec::new();
        if tail != self.submissions.cursor {
            self.release(task);
        }
        for position in self.submissions.advance_to(tail) {
            let index =
                read_element::<u32>(self.indexes, position).map_or(position, |it| it as usize);
            if index >= self.submissions.capacity as usize || self.flags & SETUP_MIXED_SIZES != 0 {
                continue;
            }
            let entry = read_element::<Submission>(
                self.submissions.entries,
                index * self.get_stride(SETUP_SQE128),
            );
            let Some(entry) = entry.filter(|it| it.flags & SQE_FIXED_FILE == 0) else { continue };
            if SENDING_OPCODES.contains(&entry.opcode) {
                events.push(DescriptorEvent::Sending(entry.descriptor));
            } else if RECEIVING_OPCODES.contains(&entry.opcode) {
                let receives = self.receives.entry(entry.user_data).or_default();
                receives.descriptors.insert(entry.descriptor);
                receives.pending_count += 1;
            } else if entry.opcode == CLOSE_OPCODE && entry.file_index == 0 {
                events.push(DescriptorEvent::Closing(entry.descriptor));
            }
        }
        events
    }

    /// Acquires the submissions, and lists the receives that have completed since the last call.
    pub fn complete(&mut self, task: &mut Task) -> Vec<DescriptorEvent> {
        let Some(tail) = read_element(self.completion_tail, 0) else { return Vec::new() };
        task.acquire(self.completion_tail);
        let mut events = Vec::new();
        if tail != self.completions.cursor {
            // `IORING_OP_MSG_RING` sends to the ring's own descriptor.
            events.push(DescriptorEvent::Received(self.descriptor));
        }
        for index in self.completions.advance_to(tail) {
            let entry = read_element::<Completion>(
                self.completions.entries,
                index * self.get_stride(SETUP_CQE32),
            );
            let Some(entry) = entry else { continue };
            let Some(receives) = self.receives.get_mut(&entry.user_data) else { continue };
            if entry.result >= 0 {
                events.extend(receives.descriptors.iter().map(|&it| DescriptorEvent::Received(it)));
            }
            receives.pending_count -= usize::from(entry.flags & CQE_MORE == 0);
            if receives.pending_count == 0 {
                self.receives.remove(&entry.user_data);
            }
        }
        events
    }
}
