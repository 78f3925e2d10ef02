//! What the parsers' tests share.

use std::fmt;

/// A temporary file, which shows as its path.
pub struct TemporaryFile(tempfile::NamedTempFile);

impl TemporaryFile {
    pub fn new(contents: impl AsRef<[u8]>) -> TemporaryFile {
        let scratch = TemporaryFile(tempfile::NamedTempFile::new().unwrap());
        scratch.write(contents);
        scratch
    }

    pub fn write(&self, contents: impl AsRef<[u8]>) {
        std::fs::write(&self.0, contents).unwrap();
    }
}

impl fmt::Display for TemporaryFile {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.path().display().fmt(out)
    }
}

/// `sample` with a few bytes dropped, repeated, or added: random ones, or ones with a meaning.
pub fn mutate(random: &mut fastrand::Rng, sample: &[u8]) -> Vec<u8> {
    let mut bytes = sample.to_vec();
    for _ in 0..random.usize(1..4) {
        let at = random.usize(..bytes.len());
        let end = bytes.len().min(at + random.usize(1..6));
        match random.u8(..4) {
            0 => drop(bytes.drain(at..end)),
            1 => drop(bytes.splice(at..at, bytes[at..end].to_vec())),
            2 => bytes.insert(at, random.u8(..)),
            _ => bytes.insert(at, *random.choice(b"=:,'\"#*^$% \r\n").unwrap()),
        }
    }
    bytes
}
