//! Where reports and messages go.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::ffi::c_int;
use core::fmt::{self, Write};
use core::sync::atomic::{AtomicBool, Ordering};

use arrayvec::ArrayString;
use prustsan_options::{Color, LogFormat, expand_path};
use prustsan_platform::file;
use prustsan_platform::os::{self, Errno, File};
use prustsan_platform::report_lock::{ReportLocked, with_report_lock};
use prustsan_report_format::{Severity, sarif};

use crate::tool::options;
use crate::{Tool, hook};

#[derive(Clone)]
enum Target {
    Descriptor(c_int),
    /// A file for each process. It is opened for each write, since programs close descriptors that
    /// they did not open.
    Files {
        prefix: Vec<u8>,
    },
}

struct Log {
    /// For the other tools, and for [`Tool::Thread`].
    targets: [Target; 2],
    /// The files that have been truncated. Their names hold the PID, so a forked child starts again.
    started_files: Vec<Vec<u8>>,
}

const STDERR: Target = Target::Descriptor(libc::STDERR_FILENO);

static LOG: ReportLocked<Log> =
    ReportLocked::new(Log { targets: [STDERR; _], started_files: Vec::new() });

/// Applies each tool's `log_path`.
pub fn configure() {
    for (index, tool) in [Tool::primary(), Tool::Thread].into_iter().enumerate() {
        if tool.options().log_path != b"stderr" {
            let target = parse_target(tool.options().log_path);
            LOG.with(|log| log.targets[index] = target);
        }
    }
}

pub fn set_descriptor(descriptor: c_int) {
    LOG.with(|log| log.targets.fill(Target::Descriptor(descriptor)));
}

pub fn set_path(path: &[u8]) {
    let target = parse_target(path);
    LOG.with(|log| *log = Log { targets: [target.clone(), target], started_files: Vec::new() });
}

fn parse_target(path: &[u8]) -> Target {
    match path {
        b"" | b"stderr" => STDERR,
        b"stdout" => Target::Descriptor(libc::STDOUT_FILENO),
        _ => {
            // The program may change its directory before the first report.
            let directory = file::read_link(b"/proc/thread-self/cwd").unwrap_or_default();
            Target::Files { prefix: file::join_path(&directory, &expand_path(path)) }
        }
    }
}

/// This process's file, if the log is one.
pub fn path() -> Option<Vec<u8>> {
    LOG.with(|log| log.path())?
}

impl Log {
    /// That of the current tool.
    fn target(&mut self) -> &mut Target {
        &mut self.targets[usize::from(Tool::current() == Tool::Thread)]
    }

    fn path(&mut self) -> Option<Vec<u8>> {
        let Target::Files { prefix } = &*self.target() else { return None };
        let name = if options().log_exe_name { format!(".{}", program_name()) } else { "".into() };
        let middle = format!("{name}.{}", os::process_id());
        Some([prefix, middle.as_bytes(), options().log_suffix].concat())
    }

    fn open(&mut self, path: &[u8]) -> Result<File, Errno> {
        let mut flags = libc::O_WRONLY | libc::O_CREAT;
        if !self.started_files.iter().any(|started| started == path) {
            self.started_files.push(path.to_vec());
            file::create_directories(path);
            flags |= libc::O_TRUNC;
        }
        file::open(path, flags)
    }

    /// Writes `first`, unless the log is a file that has something in it. Then `later` takes the
    /// place of its last `overlap` bytes.
    fn write(&mut self, first: &str, later: &str, overlap: usize) {
        if let Some(path) = self.path() {
            match self.open(&path) {
                Ok(file) => {
                    let is_started = file::seek_from_end(&file, -(overlap as isize)).is_ok();
                    let text = if is_started { later } else { first };
                    return file::write_all(file.descriptor(), text.as_bytes());
                }
                Err(error) => {
                    *self.target() = STDERR;
                    let (path, cause) =
                        (String::from_utf8_lossy(&path), file::describe_errno(error));
                    print_to_stderr(
                        Severity::Warning,
                        format_args!("cannot write '{path}': {cause}"),
                    );
                }
            }
        }
        if let Target::Descriptor(descriptor) = *self.target() {
            file::write_all(descriptor, first.as_bytes());
        }
    }
}

fn write(first: &str, later: &str, overlap: usize) {
    if LOG.with(|log| log.write(first, later, overlap)).is_none() {
        file::write_all(libc::STDERR_FILENO, first.as_bytes());
    }
}

pub fn write_json(line: &str) {
    let line = format!("{line}\n");
    write(&line, &line, 0);
}

/// A file stays one document. On a stream, each result is a document on a line of its own.
pub fn write_sarif(result: &str) {
    let (head, tail) = (sarif::HEAD, sarif::TAIL);
    write(&format!("{head}{result}{tail}"), &format!(",{result}{tail}"), tail.len());
}

/// Writes plain text, which goes to stderr if the log has another format.
pub fn write_text(text: &str) {
    static IN_HOOK: AtomicBool = AtomicBool::new(false);
    match options().log_format {
        LogFormat::Text => write(text, text, 0),
        LogFormat::Json | LogFormat::Sarif => file::write_all(libc::STDERR_FILENO, text.as_bytes()),
    }
    if let Some(on_print) = hook::on_print()
        && !IN_HOOK.swap(true, Ordering::Relaxed)
    {
        hook::call_hook(on_print, text);
        IN_HOOK.store(false, Ordering::Relaxed);
    }
}

/// Writes text as it is to the log.
pub fn print(text: fmt::Arguments) {
    with_report_lock(|| write_text(&text.to_string()));
}

pub fn descriptor() -> Option<c_int> {
    LOG.with(|log| match *log.target() {
        Target::Descriptor(descriptor) => Some(descriptor),
        Target::Files { .. } => None,
    })?
}

pub fn is_colored() -> bool {
    match options().color {
        Color::Always => true,
        Color::Never => false,
        Color::Auto => {
            descriptor().is_some_and(file::is_terminal)
                && os::get_variable("NO_COLOR").is_none_or(<[u8]>::is_empty)
                && os::get_variable("TERM") != Some(b"dumb")
        }
    }
}

pub fn program_name() -> String {
    String::from_utf8_lossy(file::split_path(&file::program_path()).1).into_owned()
}

/// `==PID==`, which opens a message.
pub struct Prefix;

impl fmt::Display for Prefix {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if options().log_exe_name {
            write!(out, "=={}", program_name())?;
        }
        write!(out, "=={}==", os::process_id())
    }
}

/// One line of a message, truncated if necessary. It does not allocate, since the message may
/// report an exhausted or corrupt heap.
struct Line(ArrayString<2048>);

impl Line {
    fn new(severity: Severity, text: fmt::Arguments) -> Line {
        let label = if severity == Severity::Error { "ERROR" } else { "WARNING" };
        let mut line = Line(ArrayString::new());
        _ = write!(line, "{Prefix}{label}: {}: {text}", Tool::current().name());
        line.0.push('\n');
        line
    }
}

impl Write for Line {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let fits = text.floor_char_boundary(self.0.remaining_capacity() - 1);
        self.0.push_str(&text[..fits]);
        if fits == text.len() { Ok(()) } else { Err(fmt::Error) }
    }
}

pub fn print_message(severity: Severity, text: fmt::Arguments) {
    with_report_lock(|| write_text(Line::new(severity, text).0.as_str()));
}

/// Prints a message about the options to stderr, regardless of `log_path`.
pub fn print_to_stderr(severity: Severity, text: fmt::Arguments) {
    file::write_all(libc::STDERR_FILENO, Line::new(severity, text).0.as_bytes());
}

/// Prints `reason`, which describes an invalid configuration, and exits with status 1.
pub fn exit_with_error(reason: &str) -> ! {
    print_to_stderr(Severity::Error, format_args!("{reason}"));
    os::exit(1)
}
