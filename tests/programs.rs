//! Builds and runs every file in `programs/`, as its [header](prustsan_tests::header) says.
//!
//! A test is named `TOPIC/NAME::MODE::LEVEL`. `PRUSTSAN_FILTER` holds words of which a name must
//! contain one.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::Arc;

use anyhow::{Context, Result};
use libtest_mimic::{Arguments, Trial};
use prustsan_abi::Mode;
use prustsan_tests::header::{CLEAN, Header};
use prustsan_tests::{Outcome, create_command, get_bin_directory, get_workspace_root};

fn main() -> Result<ExitCode> {
    let root = get_workspace_root().join("tests/programs");
    let mut trials = Vec::new();
    for entry in walkdir::WalkDir::new(&root).sort_by_file_name() {
        let path = entry?.into_path();
        if path.extension().is_some_and(|extension| extension == "c" || extension == "cpp") {
            let name = path.strip_prefix(&root)?.with_extension("").display().to_string();
            match Header::parse(&std::fs::read_to_string(&path)?) {
                Ok(header) => trials.extend(trials_of(&name, Arc::new(Program { path, header }))),
                Err(error) => trials.push(Trial::test(name, move || Err(error.into()))),
            }
        }
    }
    let filter = std::env::var("PRUSTSAN_FILTER").unwrap_or_default();
    if !filter.trim().is_empty() {
        trials.retain(|trial| filter.split_whitespace().any(|word| trial.name().contains(word)));
    }
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}

fn trials_of(name: &str, program: Arc<Program>) -> Vec<Trial> {
    let mut trials = Vec::new();
    for mode in Mode::ALL {
        for level in program.header.list_levels(mode) {
            let program = Arc::clone(&program);
            let test =
                move || Ok(program.test(mode, level).map_err(|error| format!("{error:#}"))?);
            trials.push(Trial::test(format!("{name}::{}::{level}", mode.name()), test));
        }
    }
    trials
}

struct Program {
    path: PathBuf,
    header: Header,
}

impl Program {
    fn test(&self, mode: Mode, level: &str) -> Result<()> {
        let scratch = tempfile::tempdir()?;
        let executable = scratch.path().join("program");
        let library = scratch.path().join("libtest.so");
        if self.header.values("library", mode).next().is_some() {
            let mut compiler = self.compiler(mode, level, &library);
            compiler.args(["-shared", "-fPIC", "-DLIBRARY"]);
            compiler.args(self.header.words("library", mode).map(|word| self.expand(word)));
            Outcome::capture(&mut compiler)?.expect_success()?;
        }
        Outcome::capture(&mut self.compiler(mode, level, &executable))?.expect_success()?;

        let mut cases: Vec<_> = self.header.words("cases", mode).map(Some).collect();
        if cases.is_empty() {
            cases.push(None);
        }
        for case in cases {
            let mut run = create_command(&executable);
            run.args(case).current_dir(&scratch).env("TEST_LIBRARY", &library);
            if mode == Mode::AddressThread && self.header.may_leak() {
                run.env("LSAN_OPTIONS", "detect_leaks=0");
            }
            if mode == Mode::AddressThread && !self.header.modes.contains(&Mode::Thread) {
                run.env("TSAN_OPTIONS", "atexit_sleep_ms=0");
            }
            for setting in self.header.values("env", mode) {
                let (name, value) = setting.split_once('=').context("`env:` needs NAME=VALUE")?;
                run.env(name, self.expand(value));
            }
            let outcome = match self.header.expectation(mode)? {
                CLEAN => Outcome::capture(&mut run)?.expect_clean()?,
                report => Outcome::capture(&mut run)?.expect_failure(report)?,
            };
            outcome.expect_stderr(self.header.values("check", mode))?;
        }
        Ok(())
    }

    fn compiler(&self, mode: Mode, level: &str, output: &Path) -> Command {
        let is_c = self.path.extension().is_some_and(|extension| extension == "c");
        let name = if is_c { "prustsan-cc" } else { "prustsan-c++" };
        let mut compiler = create_command(get_bin_directory().join(name));
        compiler.args([format!("-fsanitize={}", mode.sanitizers()), format!("-{level}")]);
        compiler.args(["-g", "-fverify-intermediate-code", "-fuse-ld=lld"]);
        compiler.arg(&self.path).arg("-o").arg(output);
        compiler.args(self.header.words("flags", mode).map(|word| self.expand(word)));
        compiler
    }

    fn expand(&self, text: &str) -> String {
        let directory = self.path.parent().expect("a program is in a directory");
        text.replace("%dir", &directory.to_string_lossy())
    }
}
