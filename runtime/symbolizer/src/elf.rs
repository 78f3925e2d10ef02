//! ELF files, and the search for the one that holds a module's debug information.

use alloc::format;
use alloc::string::String;
use alloc::vec;
use alloc::vec::Vec;

use miniz_oxide::inflate::decompress_slice_iter_to_slice;
use object::read::elf::ElfFile64;
use object::{CompressionFormat, NativeEndian, Object, ObjectSection};
use prustsan_platform::{file, os};

const DEBUG_DIRECTORY: &[u8] = b"/usr/lib/debug";

pub struct Elf(pub ElfFile64<'static, NativeEndian>);

impl Elf {
    pub fn open(path: &[u8]) -> Option<Elf> {
        ElfFile64::parse(file::MappedFile::open(path)?.leak()).ok().map(Elf)
    }

    pub fn build_id(&self) -> Option<String> {
        Some(self.0.build_id().ok()??.iter().map(|byte| format!("{byte:02x}")).collect())
    }

    /// Whether the module at `base` came from another build than this file, which has replaced it.
    pub fn differs_from_loaded(&self, base: usize) -> bool {
        let Some(note) = self.0.section_by_name(".note.gnu.build-id") else { return false };
        let in_file = note.data().unwrap_or_default();
        let mut loaded = vec![0; in_file.len()];
        os::try_read_memory(base.wrapping_add(note.address() as usize), &mut loaded)
            && loaded != in_file
    }

    pub fn has_dwarf(&self) -> bool {
        self.0.section_by_name(".debug_info").is_some()
    }

    /// A section's bytes, inflated for the rest of the run if they were compressed.
    pub fn read_section(&self, name: &str) -> Option<&'static [u8]> {
        let stored = self.0.section_by_name(name)?.compressed_data().ok()?;
        if stored.format == CompressionFormat::None {
            return Some(stored.data);
        }
        let size = stored.uncompressed_size as usize;
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(size).ok()?;
        bytes.resize(size, 0);
        let filled = match stored.format {
            CompressionFormat::Zlib => {
                decompress_slice_iter_to_slice(&mut bytes, [stored.data].into_iter(), true, true)
                    .ok()
            }
            CompressionFormat::Zstandard => {
                ruzstd::decoding::FrameDecoder::new().decode_all(stored.data, &mut bytes).ok()
            }
            _ => None,
        };
        (filled? == size).then(|| &*bytes.leak())
    }

    /// The separate debug file of this one, which is in `directory`. The search paths are gdb's.
    pub fn find_debug_file(&self, directory: &[u8]) -> Option<Elf> {
        let build_id = self.build_id();
        let mut paths = vec![];
        if let Some((first, rest)) = build_id.as_ref().and_then(|id| id.split_at_checked(2)) {
            paths.push(
                [DEBUG_DIRECTORY, format!("/.build-id/{first}/{rest}.debug").as_bytes()].concat(),
            );
        }
        if let Ok(Some((name, _))) = self.0.gnu_debuglink() {
            paths.push([directory, name].concat());
            paths.push([directory, b".debug/", name].concat());
            paths.push([DEBUG_DIRECTORY, directory, name].concat());
        }
        let mut files = paths.iter().filter_map(|path| Elf::open(path));
        files.find(|file| file.has_dwarf() && file.build_id() == build_id)
    }

    /// The file into which dwz moved what several debug files had in common.
    pub fn find_supplement(&self, directory: &[u8]) -> Option<Elf> {
        let (name, build_id) = self.0.gnu_debugaltlink().ok()??;
        Elf::open(&file::join_path(directory, name))
            .filter(|file| file.0.build_id() == Ok(Some(build_id)))
    }
}
