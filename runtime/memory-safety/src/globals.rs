//! Globals with redzones: their registry, the one-definition rule, and initialization order.

use alloc::collections::BTreeSet;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::ffi::CStr;
use core::ops::Range;

use prustsan_abi::global::{DYNAMICALLY_INITIALIZED, Global};
use prustsan_abi::shadow::Poison;
use prustsan_options::options;
use prustsan_platform::sync::Mutex;
use prustsan_platform::{TaggedPointer, arch, with_report_lock};
use prustsan_report::suppressions::{self, Kind};
use prustsan_report::{Operand, Report};
use prustsan_symbolizer::{Module, demangle};

use crate::scheme::measure_distance;
use crate::{callers, shadow};

/// A registered global. Its description lasts until its module unregisters it.
#[derive(Clone, Copy)]
pub struct RegisteredGlobal(&'static Global);

pub struct Registry {
    /// Each module's array of globals.
    modules: Vec<Range<usize>>,
    /// The units whose initializers have begun.
    initialized: BTreeSet<usize>,
    /// The thread that is running a unit's initializers, while other units' globals are poisoned.
    initializer: Option<usize>,
}

pub static REGISTRY: Mutex<Registry> =
    Mutex::new(Registry { modules: Vec::new(), initialized: BTreeSet::new(), initializer: None });

fn iter_array(array: &Range<usize>) -> impl Iterator<Item = RegisteredGlobal> + use<> {
    // SAFETY: the caller of `__prustsan_register_globals` passed an array that the pass emitted.
    // The linker may pad it with zeros.
    let globals = unsafe {
        core::slice::from_raw_parts(array.start as *const Global, array.len() / size_of::<Global>())
    };
    globals.iter().filter(|global| global.start != 0).map(RegisteredGlobal)
}

impl Registry {
    fn iter_globals(&self) -> impl Iterator<Item = RegisteredGlobal> {
        self.modules.iter().flat_map(iter_array)
    }
}

impl RegisteredGlobal {
    /// The global that holds `address`, or else the nearest whose redzone does.
    pub fn find_nearest(address: usize) -> Option<RegisteredGlobal> {
        let distance = |global: &RegisteredGlobal| measure_distance(address, &global.range());
        let is_near = |global: &RegisteredGlobal| {
            (global.extent().start.saturating_sub(64)..global.extent().end + 64).contains(&address)
        };
        let registry = REGISTRY.lock();
        registry
            .iter_globals()
            .any(|global| global.extent().contains(&address))
            .then(|| registry.iter_globals().filter(is_near).min_by_key(distance))?
    }

    pub fn range(self) -> Range<usize> {
        self.0.start..self.0.start + self.0.size as usize
    }

    /// With its redzones.
    fn extent(self) -> Range<usize> {
        self.0.start - self.0.left_redzone as usize
            ..self.range().end + self.0.right_redzone as usize
    }

    pub fn name(self) -> String {
        // SAFETY: the ABI says that it is a C string.
        demangle(&unsafe { CStr::from_ptr(self.0.name.as_c_string()) }.to_string_lossy())
    }

    /// Where it is defined.
    pub fn location(self) -> String {
        // SAFETY: as above.
        let unit = unsafe { CStr::from_ptr(self.0.unit.as_c_string()) }.to_string_lossy();
        if self.0.line == 0 { unit.into() } else { format!("{unit}:{}", self.0.line) }
    }

    fn is_dynamic(self) -> bool {
        self.0.flags & DYNAMICALLY_INITIALIZED != 0
    }

    fn poison_redzones(self) {
        poison_around(self.range(), self.extent());
    }

    /// Sets the ODR indicator, and returns whether another definition had set it.
    fn set_odr_indicator(self) -> bool {
        // SAFETY: the ABI says that it is null or writable. The registry's lock is held.
        unsafe { self.0.odr_indicator.as_mut() }
            .is_some_and(|indicator| core::mem::replace(indicator, 1) != 0)
    }
}

/// Marks the variable at `range`, and poisons the rest of `extent`.
pub fn poison_around(range: Range<usize>, extent: Range<usize>) {
    let whole_granules = range.start + range.len() / shadow().granule() * shadow().granule();
    shadow().fill(extent.start..range.start, 0, Poison::GlobalRedzone as u8);
    shadow().fill(whole_granules..extent.end, 0, Poison::GlobalRedzone as u8);
    match range.len() {
        size @ 0..4096 => shadow().mark_object(TaggedPointer::untagged(range.start), size),
        size => shadow().mark_sparsely(range.start, size),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __prustsan_register_globals(begin: usize, end: usize) {
    let mut registry = REGISTRY.lock();
    if options().report_globals == 0 || registry.modules.contains(&(begin..end)) {
        return;
    }
    let mut duplicates = Vec::new();
    for global in iter_array(&(begin..end)) {
        global.poison_redzones();
        if global.set_odr_indicator() {
            let earlier = registry
                .iter_globals()
                .find(|other| other.0.odr_indicator == global.0.odr_indicator);
            duplicates.extend(earlier.map(|earlier| [global, earlier]));
        }
    }
    registry.modules.push(begin..end);
    drop(registry);
    duplicates.into_iter().for_each(report_odr_violation);
}

#[unsafe(no_mangle)]
extern "C" fn __prustsan_unregister_globals(begin: usize, end: usize) {
    let mut registry = REGISTRY.lock();
    let Some(index) = registry.modules.iter().position(|module| *module == (begin..end)) else {
        return;
    };
    for global in iter_array(&registry.modules.remove(index)) {
        shadow().clear_untagged(global.extent());
        registry.initialized.remove(&global.0.unit.address());
    }
}

fn report_odr_violation(pair: [RegisteredGlobal; 2]) {
    let level = options().detect_odr_violation;
    if level < 1 || level == 1 && pair[0].0.size == pair[1].0.size {
        return;
    }
    with_report_lock(|| {
        let (global, name) = (pair[0], pair[0].name());
        if suppressions::matches_text(Kind::OdrViolation, &name) {
            return;
        }
        let mut report =
            Report::error("odr-violation", format!("odr-violation ({:#014x}):", global.0.start));
        report.set_operand(Operand::First, pair[0].0.start, pair[0].range().len());
        report.set_operand(Operand::Second, pair[1].0.start, pair[1].range().len());
        for (number, global) in (1..).zip(pair) {
            let module = Module::find(global.0.start)
                .map(|module| format!(" in {}", module.path))
                .unwrap_or_default();
            report.add_line(format!(
                "  [{number}] size={} '{}' {}{module}",
                global.0.size,
                global.name(),
                global.location()
            ));
        }
        report.add_line("HINT: if both definitions are meant, set detect_odr_violation=0");
        report.summary = Some(format!("odr-violation: global '{name}' at {}", global.location()));
        report.print_recoverable();
    });
}

#[unsafe(no_mangle)]
extern "C" fn __prustsan_before_initializers(unit: usize) {
    let is_strict = options().strict_init_order;
    if !options().check_initialization_order && !is_strict {
        return;
    }
    let mut registry = REGISTRY.lock();
    registry.initialized.insert(unit);
    registry.initializer = Some(arch::thread_pointer());
    for global in registry.iter_globals().filter(|global| global.is_dynamic()) {
        let defining_unit = global.0.unit.address();
        if defining_unit != unit && (is_strict || !registry.initialized.contains(&defining_unit)) {
            shadow().fill(global.range(), 0, Poison::NotInitialized as u8);
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn __prustsan_after_initializers() {
    let mut registry = REGISTRY.lock();
    if registry.initializer.take().is_some() {
        let is_poisoned = |global: &RegisteredGlobal| {
            shadow().read_poison(global.0.start) == Some(Poison::NotInitialized)
        };
        registry.iter_globals().filter(is_poisoned).for_each(RegisteredGlobal::poison_redzones);
    }
}

/// Removes the initialization-order poison and returns true, if the access to `address` does not
/// depend on link order: an initializer has called `exit`, or the global is initialized and is used
/// by another thread or by a library that is being opened.
pub fn unpoison_if_init_order_irrelevant(address: usize) -> bool {
    let Some(global) = RegisteredGlobal::find_nearest(address) else { return false };
    let (is_initialized, initializer) = {
        let registry = REGISTRY.lock();
        (registry.initialized.contains(&global.0.unit.address()), registry.initializer)
    };
    let is_inside = |name| callers::get_caller_of_libc(name).is_some();
    let is_irrelevant = is_inside(c"exit")
        || is_initialized && (initializer != Some(arch::thread_pointer()) || is_inside(c"dlopen"));
    if is_irrelevant {
        __prustsan_after_initializers();
    }
    is_irrelevant
}
