//! What programs call by name: `<sanitizer/tsan_interface.h>`, its atomics, and the annotations.

mod accesses;
mod annotations;
mod atomics;
mod fibers;
mod mutexes;
mod openmp;
mod reports;

pub use fibers::switch_to_fiber;
pub use reports::call_report_hook;
