//! Runs the `RUN:` lines of every file in `ir/`, as LLVM's own tests do.
//!
//! Each line is a bash command, which a final `\` continues on the next. LLVM's tools and our
//! commands are on the path. `%s` is the file, `%t` a scratch path and `%plugin` the plugin; `%opt`
//! and `%clang` are those tools with it loaded. `REQUIRES: llvm >= 22` skips older versions,
//! and `REQUIRES: llvm < 23` newer ones.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use libtest_mimic::{Arguments, Trial};
use prustsan_tests::{Outcome, create_command, get_bin_directory, get_workspace_root, llvm};

/// Paths reach the shell as variables, so that they stay text. LLVM 19 needs `-fplugin` in order to
/// take the plugin's options.
const SUBSTITUTIONS: [(&str, &str); 5] = [
    ("%opt", "opt -load-pass-plugin %plugin"),
    ("%clang", "clang -fplugin=%plugin -fpass-plugin=%plugin -fverify-intermediate-code"),
    ("%plugin", r#""$PLUGIN""#),
    ("%s", r#""$SOURCE""#),
    ("%t", r#""$SCRATCH""#),
];

fn main() -> Result<ExitCode> {
    let root = get_workspace_root().join("tests/ir");
    let version = llvm::get_major_version();
    let mut trials = Vec::new();
    for entry in walkdir::WalkDir::new(&root).sort_by_file_name() {
        let path = entry?.into_path();
        if path.is_file() {
            let name = path.strip_prefix(&root)?.with_extension("").display().to_string();
            let text = std::fs::read_to_string(&path)?;
            let is_skipped = !meets_requirements(&text, version).with_context(|| name.clone())?;
            let test = move || Ok(run_script(&path, &text).map_err(|error| format!("{error:#}"))?);
            trials.push(Trial::test(name, test).with_ignored_flag(is_skipped));
        }
    }
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}

/// Whether the major LLVM `version` satisfies every `REQUIRES:` line in `text`.
fn meets_requirements(text: &str, version: u32) -> Result<bool> {
    find_directives(text, "REQUIRES:").try_fold(true, |is_met, requirement| {
        Ok(is_met
            & match requirement.split_whitespace().collect::<Vec<_>>()[..] {
                ["llvm", ">=", bound] => version >= bound.parse()?,
                ["llvm", "<", bound] => version < bound.parse()?,
                _ => bail!("expected `llvm >= N` or `llvm < N`, found `{requirement}`"),
            })
    })
}

fn find_directives<'a>(text: &'a str, keyword: &'a str) -> impl Iterator<Item = &'a str> {
    text.lines().filter_map(move |line| Some(line.split_once(keyword)?.1.trim()))
}

fn run_script(path: &Path, text: &str) -> Result<()> {
    let mut script = find_directives(text, "RUN:").collect::<Vec<_>>().join("\n");
    ensure!(!script.is_empty(), "no RUN line");
    for (name, value) in SUBSTITUTIONS {
        script = script.replace(name, value);
    }
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let directories = [llvm::get_tool_directory(), get_bin_directory().into()].into_iter();
    let search_path = std::env::join_paths(directories.chain(std::env::split_paths(&inherited)))?;
    let scratch = tempfile::tempdir()?;
    let mut bash = create_command("bash");
    bash.args(["-exo", "pipefail", "-c", &script]).current_dir(&scratch).env("PATH", search_path);
    bash.env("SOURCE", path).env("PLUGIN", llvm::get_plugin());
    Outcome::capture(bash.env("SCRATCH", scratch.path().join("scratch")))?
        .expect_success()
        .map(drop)
}
