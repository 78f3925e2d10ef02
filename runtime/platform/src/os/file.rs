//! Files, without libc's buffers.

use core::ffi::{CStr, c_int};

use rustix::fd::{AsRawFd, OwnedFd};
use rustix::fs::{CWD, Mode, OFlags, openat};

use super::Errno;

/// An open file.
pub struct File(pub(crate) OwnedFd);

impl File {
    pub fn open(path: &CStr) -> Result<File, Errno> {
        File::open_with(path, libc::O_RDONLY)
    }

    pub fn open_with(path: impl rustix::path::Arg, flags: c_int) -> Result<File, Errno> {
        let flags = OFlags::from_bits_retain(flags as u32) | OFlags::CLOEXEC | OFlags::NOCTTY;
        Ok(File(openat(CWD, path, flags, Mode::from_raw_mode(0o660))?))
    }

    pub fn descriptor(&self) -> c_int {
        self.0.as_raw_fd()
    }

    /// The next part of the file, unless that is empty.
    pub fn read<'a>(&self, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
        let count = rustix::io::read(&self.0, &mut *buffer).ok()?;
        (count > 0).then(|| &buffer[..count])
    }

    pub fn read_at<'a>(&self, buffer: &'a mut [u8], offset: usize) -> Option<&'a [u8]> {
        let count = rustix::io::pread(&self.0, &mut *buffer, offset as u64).ok()?;
        (count > 0).then(|| &buffer[..count])
    }
}

/// As much of a short text file as fits in `buffer`.
pub fn read_start<'a>(path: &CStr, buffer: &'a mut [u8]) -> Option<&'a str> {
    core::str::from_utf8(File::open(path).ok()?.read(buffer)?).ok()
}
