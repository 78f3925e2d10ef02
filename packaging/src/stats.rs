//! Adapts clang's own runtime for `-fsanitize-stats` to link beside ours.

use std::path::Path;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::layout::find_clang_library;

/// The rest of the archive is a copy of stock's common code, whose interface ours defines too.
const ENTRY_POINT: &str = "__sanitizer_stats_register";

/// Writes `runtime/stats.{o,exports}`.
pub fn adapt_runtime(shell: &Shell, clang_resources: &Path) -> Result<()> {
    let clang_resources = shell.current_dir().join(clang_resources);
    let stock =
        clang_resources.join(find_clang_library(&clang_resources, "libclang_rt.stats", "a"));
    let merge = ["--relocatable", "--force-group-allocation", "--strip-debug"];
    cmd!(shell, "ld {merge...} --undefined={ENTRY_POINT} {stock} -o runtime/stats.o")
        .quiet()
        .run()?;
    cmd!(shell, "objcopy --keep-global-symbol={ENTRY_POINT} runtime/stats.o").quiet().run()?;
    Ok(shell.write_file("runtime/stats.exports", ENTRY_POINT)?)
}
