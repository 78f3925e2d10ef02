//! The SARIF document of a check, for a code scanning service.

use std::path::Path;

use anyhow::{Context, Result};
use prustsan_report_format::sarif;
use serde_json::Value;

use crate::report::bugs::Bug;
use crate::report::output::format_sarif;

/// `is_new` has one element for each of `bugs`.
pub fn format_document(bugs: &[Bug], is_new: &[bool]) -> Result<String> {
    let directory = std::env::current_dir().context("cannot find the working directory")?;
    let root = directory.ancestors().find(|path| path.join(".git").exists()).unwrap_or(&directory);
    let mut results = Vec::new();
    for (bug, &is_new) in bugs.iter().zip(is_new) {
        let mut record = bug.record.clone();
        let frames = record.sections.iter_mut().flat_map(|it| it.stack.iter_mut().flatten());
        for path in frames.flat_map(|frame| [&mut frame.file, &mut frame.module]).flatten() {
            if let Some(relative) = make_relative(Path::new(path), root) {
                *path = relative;
            }
        }
        let mut result: Value = serde_json::from_str(&sarif::format_result(&record, bug.count))?;
        result["baselineState"] = if is_new { "new" } else { "unchanged" }.into();
        results.push(result.to_string());
    }
    Ok(format_sarif(&results))
}

/// `None` if `path` is outside `root`. Debug information has paths such as `build/../src/a.c`.
fn make_relative(path: &Path, root: &Path) -> Option<String> {
    let resolved = path.canonicalize().unwrap_or_else(|_| path.into());
    Some(resolved.strip_prefix(root).ok()?.to_str()?.to_owned())
}
