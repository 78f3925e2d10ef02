//! Files, through system calls alone: libc's functions are intercepted and may not be ready.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::ffi::{CStr, c_char, c_int};

use rustix::buffer::spare_capacity;
use rustix::fd::BorrowedFd;
use rustix::fs;
use rustix::io::retry_on_intr;

use crate::os::{self, Errno, File};

pub fn open(path: &[u8], flags: c_int) -> Result<File, Errno> {
    File::open_with(path, flags)
}

fn borrow_descriptor(descriptor: c_int) -> Option<BorrowedFd<'static>> {
    // SAFETY: no caller closes it, and the kernel rejects a closed one.
    (descriptor >= 0).then(|| unsafe { BorrowedFd::borrow_raw(descriptor) })
}

/// Moves to `offset` from the end, and returns the new position.
pub fn seek_from_end(file: &File, offset: isize) -> Result<usize, Errno> {
    Ok(fs::seek(&file.0, fs::SeekFrom::End(offset as i64))? as usize)
}

/// All of a file or a pipe, which must be smaller than 64 MiB.
pub fn read(path: &[u8]) -> Result<Vec<u8>, Errno> {
    read_with_limit(path, 64 << 20)
}

/// All of a file or a pipe. Fails with `EFBIG` once it has read `limit` bytes.
pub fn read_with_limit(path: &[u8], limit: usize) -> Result<Vec<u8>, Errno> {
    let (file, mut bytes) = (open(path, libc::O_RDONLY)?, Vec::new());
    while bytes.len() < limit {
        bytes.reserve(16 << 10);
        if retry_on_intr(|| rustix::io::read(&file.0, spare_capacity(&mut bytes)))? == 0 {
            return Ok(bytes);
        }
    }
    Err(Errno(libc::EFBIG))
}

/// Reads a configuration file as text, or returns an error message.
pub fn read_text(path: &[u8]) -> Result<String, String> {
    let name = String::from_utf8_lossy(path);
    let bytes =
        read(path).map_err(|error| format!("cannot read '{name}': {}", describe_errno(error)))?;
    let text = String::from_utf8_lossy(&bytes);
    if let Some((before, _)) = text.split_once('\0') {
        let line = before.split('\n').count();
        return Err(format!("{name}:{line}: found a NUL byte, as in UTF-16; save it as UTF-8"));
    }
    Ok(text.replace('\u{feff}', "").replace("\r\n", "\n").replace('\r', "\n"))
}

/// A regular file's bytes. Reading them faults if the file has been truncated since.
pub struct MappedFile(&'static [u8]);

impl MappedFile {
    pub fn open(path: &[u8]) -> Option<MappedFile> {
        os::with_free_descriptor(|| MappedFile::map_file(path))
    }

    fn map_file(path: &[u8]) -> Option<MappedFile> {
        let file = open(path, libc::O_RDONLY | libc::O_NONBLOCK).ok()?;
        let size = seek_from_end(&file, 0).ok()?;
        // SAFETY: a new mapping, which lasts as long as this value.
        unsafe {
            let start = os::mmap(0, size, libc::PROT_READ, libc::MAP_PRIVATE, file.descriptor(), 0);
            Some(MappedFile(core::slice::from_raw_parts(start.ok()? as *const u8, size)))
        }
    }

    pub fn bytes(&self) -> &[u8] {
        self.0
    }

    /// Keeps the mapping until the process exits.
    pub fn leak(self) -> &'static [u8] {
        core::mem::ManuallyDrop::new(self).0
    }
}

impl Drop for MappedFile {
    fn drop(&mut self) {
        let start = self.0.as_ptr().addr();
        // SAFETY: nothing borrows from this value any more.
        unsafe { os::unmap(start..start + self.0.len()) };
    }
}

pub fn exists(path: &[u8]) -> bool {
    fs::access(path, fs::Access::EXISTS).is_ok()
}

pub fn read_link(path: &[u8]) -> Option<Vec<u8>> {
    Some(fs::readlinkat(fs::CWD, path, Vec::new()).ok()?.into_bytes())
}

/// Creates the parent directories of `path`. Errors are ignored: opening the file reports them.
pub fn create_directories(path: &[u8]) {
    for end in (1..path.len()).filter(|&index| path[index] == b'/') {
        _ = fs::mkdirat(fs::CWD, &path[..end], fs::Mode::from_raw_mode(0o755));
    }
}

/// Splits `path` into its directory, with the trailing slash, and its file name.
pub fn split_path(path: &[u8]) -> (&[u8], &[u8]) {
    path.split_at(path.iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1))
}

/// Resolves `path` relative to `directory`.
pub fn join_path(directory: &[u8], path: &[u8]) -> Vec<u8> {
    if path.starts_with(b"/") || directory.is_empty() {
        return path.to_vec();
    }
    [directory.strip_suffix(b"/").unwrap_or(directory), b"/", path].concat()
}

/// Writes `bytes`, retrying after `EINTR` and `EAGAIN`. Stops at any other error.
pub fn write_all(descriptor: c_int, mut bytes: &[u8]) {
    let Some(descriptor) = borrow_descriptor(descriptor) else { return };
    while !bytes.is_empty() {
        match rustix::io::write(descriptor, bytes).map_err(Errno::from) {
            Ok(count @ 1..) => bytes = &bytes[count..],
            Err(Errno(libc::EINTR | libc::EAGAIN)) => sleep(1),
            _ => return,
        }
    }
}

pub fn sleep(milliseconds: u64) {
    os::futex_wait(&0.into(), 0, Some(milliseconds));
}

pub fn is_terminal(descriptor: c_int) -> bool {
    borrow_descriptor(descriptor).is_some_and(rustix::termios::isatty)
}

pub fn describe_errno(error: Errno) -> &'static str {
    unsafe extern "C" {
        safe fn strerrordesc_np(number: c_int) -> *const c_char;
    }
    let text = strerrordesc_np(error.0);
    // SAFETY: null, or a constant string.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) });
    text.and_then(|text| text.to_str().ok()).unwrap_or("unknown error")
}

pub const PROGRAM: &[u8] = b"/proc/thread-self/exe";

pub fn program_path() -> Vec<u8> {
    read_link(PROGRAM).unwrap_or_else(|| {
        // SAFETY: the kernel's own copy of the name that the program was run by.
        let name =
            unsafe { crate::c_string::to_bytes(libc::getauxval(libc::AT_EXECFN) as *const c_char) };
        name.unwrap_or_default().to_vec()
    })
}

/// Whether `descriptor` is a socket, or `None` if it has no file type.
pub fn is_socket(descriptor: c_int) -> Option<bool> {
    let file_type = fs::fstat(borrow_descriptor(descriptor)?).ok()?.st_mode & libc::S_IFMT;
    (file_type != 0).then_some(file_type == libc::S_IFSOCK)
}
