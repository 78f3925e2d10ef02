//! Redzones of thread-local variables. One in static thread-local storage is at the same offset
//! from every thread's handle. Those that libc allocates on first use get no poison.

use alloc::collections::BTreeSet;
use alloc::string::String;
use alloc::vec::Vec;
use core::ffi::{CStr, c_char};
use core::ops::Range;

use prustsan_allocator::HEAP;
use prustsan_options::options;
use prustsan_platform::sync::Mutex;
use prustsan_platform::{TaggedPointer, arch};
use prustsan_symbolizer::demangle;

use crate::errors::Object;
use crate::{globals, leaks, shadow};

pub static REGISTRY: Mutex<Registry> =
    Mutex::new(Registry { variables: Vec::new(), threads: BTreeSet::new() });

pub struct Registry {
    variables: Vec<Variable>,
    /// The handles of the threads whose copies are poisoned.
    threads: BTreeSet<usize>,
}

/// The strings last until its module unregisters it.
struct Variable {
    /// From a thread's handle, with wrapping.
    offset: usize,
    size: usize,
    padded_size: usize,
    name: &'static CStr,
    location: &'static CStr,
}

impl Variable {
    fn get_bytes(&self, handle: usize, size: usize) -> Range<usize> {
        let start = handle.wrapping_add(self.offset);
        start..start + size
    }

    fn poison(&self, handle: usize) {
        globals::poison_around(
            self.get_bytes(handle, self.size),
            self.get_bytes(handle, self.padded_size),
        );
    }

    fn unpoison(&self, handle: usize) {
        shadow().clear_untagged(self.get_bytes(handle, self.padded_size));
    }
}

/// A thread whose stack is a heap block is left out, since the heap owns that shadow.
pub fn on_thread_started(handle: usize) {
    if !HEAP.range().contains(&shadow().untag(TaggedPointer::from_bits(handle))) {
        let mut registry = REGISTRY.lock();
        registry.threads.insert(handle);
        registry.variables.iter().for_each(|variable| variable.poison(handle));
    }
}

pub fn on_thread_ended(handle: usize) {
    let mut registry = REGISTRY.lock();
    if registry.threads.remove(&handle) {
        registry.variables.iter().for_each(|variable| variable.unpoison(handle));
    }
}

/// The variable that holds `address`, or whose redzone does.
pub fn find_object(address: usize) -> Option<Object> {
    let Registry { variables, threads } = &*REGISTRY.lock();
    let mut copies =
        threads.iter().flat_map(|&handle| variables.iter().map(move |it| (handle, it)));
    let (handle, variable) =
        copies.find(|(handle, it)| it.get_bytes(*handle, it.padded_size).contains(&address))?;
    Some(Object::Global {
        range: variable.get_bytes(handle, variable.size),
        name: demangle(&variable.name.to_string_lossy()),
        location: String::from(variable.location.to_string_lossy()),
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __prustsan_register_thread_local(
    start: usize,
    size: usize,
    padded_size: usize,
    name: *const c_char,
    location: *const c_char,
) {
    let (handle, (below, above)) = (arch::thread_handle(), leaks::get_thread_area());
    if options().report_globals == 0 || !(handle - below..handle + above).contains(&start) {
        return;
    }
    // SAFETY: the ABI says that they are C strings.
    let [name, location] = [name, location].map(|text| unsafe { CStr::from_ptr(text) });
    let variable =
        Variable { offset: start.wrapping_sub(handle), size, padded_size, name, location };
    let mut registry = REGISTRY.lock();
    registry.threads.iter().for_each(|&handle| variable.poison(handle));
    registry.variables.push(variable);
}

#[unsafe(no_mangle)]
extern "C" fn __prustsan_unregister_thread_local(location: *const c_char) {
    let Registry { variables, threads } = &mut *REGISTRY.lock();
    for variable in variables.extract_if(.., |it| it.location.as_ptr() == location) {
        threads.iter().for_each(|&handle| variable.unpoison(handle));
    }
}
