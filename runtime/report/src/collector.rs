//! A copy of each report for `prustsan check`. It has a variable of its own, because test runners
//! replace option strings.

use alloc::format;
use alloc::vec::Vec;

use prustsan_abi::COLLECTOR_VARIABLE;
use prustsan_platform::report_lock::ReportLocked;
use prustsan_platform::{file, os};
use prustsan_report_format::Record;

static DIRECTORY: ReportLocked<Option<Vec<u8>>> = ReportLocked::new(None);

/// Reads the variable at start-up, since the program may clear its environment.
pub fn configure() {
    if let Some(path) = os::get_variable(COLLECTOR_VARIABLE).filter(|path| !path.is_empty()) {
        DIRECTORY.with(|directory| *directory = Some(path.into()));
    }
}

pub fn is_enabled() -> bool {
    DIRECTORY.with(|directory| directory.is_some()) == Some(true)
}

/// Appends, since a PID may be reused and survives `exec`.
pub fn append_record(record: &Record) {
    let Some(directory) = DIRECTORY.with(|directory| directory.clone()).flatten() else { return };
    let path = file::join_path(&directory, format!("{}", os::process_id()).as_bytes());
    if let Ok(output) = file::open(&path, libc::O_WRONLY | libc::O_CREAT | libc::O_APPEND) {
        for bug in record.clone().into_bugs() {
            file::write_all(output.descriptor(), (bug.to_json() + "\n").as_bytes());
        }
    }
}
