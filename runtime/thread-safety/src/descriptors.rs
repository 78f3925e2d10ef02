//! File descriptors: the order that passing data through them gives, and races on their numbers.

use alloc::sync::{Arc, Weak};
use alloc::vec::Vec;
use core::ffi::c_int;
use core::mem::MaybeUninit;

use prustsan_allocator::BlockEvent;
use prustsan_checker::DescriptorEvent;
use prustsan_options::options;
use prustsan_platform::Site;
use prustsan_platform::sync::Mutex;
use prustsan_race_detector::shadow::GRANULE;
use prustsan_race_detector::{AccessKind, lifetime, sync};

use crate::task::{MemoryAccess, Task};
use crate::vfork::is_vfork_child;

pub static TABLE: Mutex<Vec<Entry>> = Mutex::new(Vec::new());

/// Numbers below this are checked for races. Each stands for a granule of `NUMBERS`.
const MAX_CHECKED_COUNT: usize = 1 << 20;
static mut NUMBERS: MaybeUninit<[u64; MAX_CHECKED_COUNT]> = MaybeUninit::uninit();

#[derive(Default)]
pub struct Entry {
    channel: Option<Channel>,
    opened: Option<BlockEvent>,
    /// For an epoll set: whether a socket or a file can wake it.
    watches_shared: bool,
}

/// What a sender releases and a receiver acquires.
#[derive(Clone)]
enum Channel {
    /// Any socket may be connected to any other, and any file be any other.
    Sockets,
    Files,
    Private(Arc<Private>),
}

/// A pipe, a socket pair, an eventfd or the like. Its own address is its sync object's.
#[derive(Default)]
struct Private {
    /// The epoll sets that a sender wakes. Only the holder of `TABLE` takes the lock.
    watchers: Mutex<Vec<Weak<Private>>>,
}

impl Drop for Private {
    fn drop(&mut self) {
        lifetime::reset(
            (&raw const *self).addr()..(&raw const *self).addr() + size_of::<Private>(),
        );
    }
}

impl Channel {
    fn private() -> Channel {
        if options().io_sync > 1 { Channel::Files } else { Channel::Private(Arc::default()) }
    }

    fn of(descriptor: c_int) -> Channel {
        match prustsan_platform::file::is_socket(descriptor) {
            Some(true) if options().io_sync <= 1 => Channel::Sockets,
            None => Channel::private(),
            _ => Channel::Files,
        }
    }

    /// For a caller that holds `TABLE`.
    fn release(&self, task: &mut Task) {
        task.release(self.address());
        if let Channel::Private(private) = self {
            private.watchers.lock().retain(|set| {
                set.upgrade().map(|set| task.release(Channel::Private(set).address())).is_some()
            });
        }
    }

    fn address(&self) -> usize {
        static SHARED: [u8; 2] = [0; 2];
        match self {
            Channel::Sockets => (&raw const SHARED[0]).addr(),
            Channel::Files => (&raw const SHARED[1]).addr(),
            Channel::Private(private) => Arc::as_ptr(private).addr(),
        }
    }
}

fn get_entry(table: &mut Vec<Entry>, descriptor: c_int) -> &mut Entry {
    if table.len() <= descriptor as usize {
        table.resize_with(descriptor as usize + 1, Entry::default);
    }
    &mut table[descriptor as usize]
}

/// The standard streams order nothing, or printing would hide races.
fn channel(table: &mut Vec<Entry>, descriptor: c_int) -> Option<Channel> {
    let channel = &mut get_entry(table, descriptor).channel;
    if channel.is_none() && (descriptor > libc::STDERR_FILENO || options().io_sync > 1) {
        *channel = Some(Channel::of(descriptor));
    }
    channel.clone().filter(|_| options().io_sync > 0)
}

fn address_of(descriptor: c_int) -> usize {
    (&raw const NUMBERS).addr() + descriptor as usize * GRANULE
}

/// The descriptor that `address` stands for, and who opened it.
pub fn find_by_address(address: usize) -> Option<(c_int, Option<BlockEvent>)> {
    let number = address.checked_sub(address_of(0))? / GRANULE;
    (number < MAX_CHECKED_COUNT)
        .then(|| (number as c_int, get_entry(&mut TABLE.lock(), number as c_int).opened))
}

fn record_descriptor_access(task: &mut Task, site: Site, descriptor: c_int, kind: AccessKind) {
    task.record_access(MemoryAccess::by_library(site, address_of(descriptor), GRANULE, kind));
}

/// The kernel orders one use of a number before the next, so each starts afresh.
fn reset(descriptor: c_int, new: Entry) {
    lifetime::reset(address_of(descriptor)..address_of(descriptor) + GRANULE);
    *get_entry(&mut TABLE.lock(), descriptor) = new;
}

fn open(task: &mut Task, site: Site, descriptor: c_int, channel: Option<Channel>) {
    let opened = Some(BlockEvent { thread: task.id(), stack: crate::report::capture_stack(site) });
    reset(descriptor, Entry { channel, opened, ..Entry::default() });
    record_descriptor_access(task, site, descriptor, AccessKind::Write);
}

fn receive(task: &mut Task, descriptor: c_int) {
    let mut table = TABLE.lock();
    let own = channel(&mut table, descriptor);
    let entry = get_entry(&mut table, descriptor);
    let shared = [Channel::Sockets, Channel::Files].into_iter().filter(|_| entry.watches_shared);
    own.into_iter().chain(shared).for_each(|from| task.acquire(from.address()));
}

fn watch(set: c_int, descriptor: c_int) {
    let mut table = TABLE.lock();
    let channel = channel(&mut table, descriptor);
    match (channel, self::channel(&mut table, set)) {
        (Some(Channel::Private(private)), Some(Channel::Private(set))) => {
            let (watchers, watcher) = (&mut *private.watchers.lock(), Arc::downgrade(&set));
            if !watchers.iter().any(|known| known.ptr_eq(&watcher)) {
                watchers.push(watcher);
                sync::forward(Arc::as_ptr(&private).addr(), Arc::as_ptr(&set).addr());
            }
        }
        (Some(_), _) => get_entry(&mut table, set).watches_shared = true,
        (None, _) => {}
    }
}

fn send(task: &mut Task, descriptor: c_int) {
    let mut table = TABLE.lock();
    if let Some(channel) = channel(&mut table, descriptor) {
        channel.release(task);
    }
}

pub fn record_event(task: &mut Task, site: Site, event: DescriptorEvent) {
    use DescriptorEvent::*;
    let highest = match event {
        Opened(one) | Sending(one) | Received(one) | Using(one) | Closing(one) => one,
        Paired(first, second)
        | Duplicated { original: first, copy: second }
        | Watching { set: first, watched: second } => first.max(second),
    };
    if highest as usize >= MAX_CHECKED_COUNT {
        return;
    }
    match event {
        // The table describes the parent's descriptors.
        Sending(descriptor) if is_vfork_child() => send(task, descriptor),
        _ if is_vfork_child() => {}
        Opened(descriptor) => open(task, site, descriptor, Some(Channel::of(descriptor))),
        Paired(first, second) => {
            let channel = Some(Channel::private());
            open(task, site, first, channel.clone());
            open(task, site, second, channel);
        }
        Duplicated { original, copy } => {
            // Replacing a descriptor that others use is the usual way to redirect it.
            let channel = channel(&mut TABLE.lock(), original);
            reset(copy, Entry { channel, ..Entry::default() });
            record_descriptor_access(task, site, copy, AccessKind::Read);
        }
        Sending(descriptor) => {
            record_descriptor_access(task, site, descriptor, AccessKind::Read);
            send(task, descriptor);
        }
        Received(descriptor) => receive(task, descriptor),
        Watching { set, watched } => {
            watch(set, watched);
            send(task, set);
        }
        Using(descriptor) => record_descriptor_access(task, site, descriptor, AccessKind::Read),
        Closing(descriptor) => {
            record_descriptor_access(task, site, descriptor, AccessKind::Write);
            // The other end wakes up to the end of its input.
            let mut table = TABLE.lock();
            let channel = get_entry(&mut table, descriptor).channel.take();
            if let Some(channel @ (Channel::Private(_) | Channel::Sockets)) = channel {
                channel.release(task);
            }
            drop(table);
            reset(descriptor, Entry::default());
        }
    }
}
