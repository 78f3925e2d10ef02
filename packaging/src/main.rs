//! `make dev`: rebuilds some parts beside the release commands, without rebuilding those.

use std::path::PathBuf;

use anyhow::{Context, Result};
use prustsan_abi::Mode;
use prustsan_packaging::{Cargo, Package, Versions};

fn main() -> Result<()> {
    const USAGE: &str = "usage: prustsan-packaging TARGET_DIRECTORY quick|full [plugin|MODE]...";
    let mut arguments = std::env::args().skip(1);
    let target_directory = std::path::absolute(PathBuf::from(arguments.next().context(USAGE)?))?;
    let is_quick = arguments.next().context(USAGE)? == "quick";
    let directory = target_directory.join("release/lib/prustsan");
    let versions = Versions::select(&std::env::var("LLVM").unwrap_or_default())?;
    let package = Package::new(&directory, Cargo { target_directory, is_quick }, versions)?;
    for part in arguments {
        match part.as_str() {
            "plugin" => package.add_plugins()?,
            name => package.add_runtime(Mode::from_name(name).context(USAGE)?)?,
        }
    }
    Ok(())
}
