//! Tests prustsan through real build systems, linkers, hosts and fuzzers. Each test
//! runs shell commands in a fresh copy of `project/`.

mod builds;
mod check;
mod combined;
mod compiler;
mod fuzzing;
mod install;
mod libraries;
mod startup;
mod ubsan;

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use libtest_mimic::{Arguments, Trial};
use prustsan_abi::Mode;
use prustsan_tests::{Outcome, create_command, get_bin_directory, get_workspace_root};
use tempfile::TempDir;

struct Test {
    name: &'static str,
    modes: &'static [Mode],
    run: fn(&Project) -> Result<()>,
}

const ALL_MODES: &[Mode] = &Mode::ALL;
/// For what does not depend on the mode.
const ADDRESS_ONLY: &[Mode] = &[Mode::Address];

/// Lists a module's tests, each with its modes.
macro_rules! tests {
    ($($name:ident: $modes:expr,)*) => {
        pub const TESTS: &[crate::Test] =
            &[$(crate::Test { name: stringify!($name), modes: $modes, run: $name }),*];
    };
}
use tests;

fn main() -> ExitCode {
    let groups = [
        install::TESTS,
        builds::TESTS,
        check::TESTS,
        combined::TESTS,
        compiler::TESTS,
        libraries::TESTS,
        fuzzing::TESTS,
        startup::TESTS,
        ubsan::TESTS,
    ];
    let mut trials = Vec::new();
    for test in groups.into_iter().flatten() {
        trials.extend(test.modes.iter().map(|&mode| {
            Trial::test(format!("{}::{}", test.name, mode.name()), move || {
                let result = Project::new(mode).and_then(|project| (test.run)(&project));
                Ok(result.map_err(|error| format!("{error:#}"))?)
            })
        }));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

struct Project {
    directory: TempDir,
    mode: Mode,
}

impl Project {
    fn new(mode: Mode) -> Result<Project> {
        let project = Project { directory: tempfile::tempdir()?, mode };
        project.run(r#"cp -R "$SOURCE/tests/tools/project/." ."#)?;
        Ok(project)
    }

    /// Runs shell lines with the commands on the path. `$FLAGS` enables the mode.
    fn capture(&self, script: &str) -> Result<Outcome> {
        let llvm = prustsan_tests::llvm::get_tool_directory();
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let path =
            [get_bin_directory().into(), llvm].into_iter().chain(std::env::split_paths(&inherited));
        let mut shell = create_command("sh");
        shell.args(["-ec", script]).current_dir(&self.directory);
        shell.env("PATH", std::env::join_paths(path)?).env("SOURCE", get_workspace_root());
        shell
            .env("MODE", self.mode.sanitizers())
            .env("FLAGS", format!("-g -fsanitize={}", self.mode.sanitizers()));
        for outer in ["MAKEFLAGS", "MAKELEVEL", "PRUSTSAN_COMMANDS_ONLY"] {
            shell.env_remove(outer);
        }
        Outcome::capture(&mut shell)
    }

    fn run(&self, script: &str) -> Result<Outcome> {
        self.capture(script)?.expect_success()
    }

    /// Runs compilers, which must not even warn.
    fn compile(&self, script: &str) -> Result<()> {
        self.capture(script)?.expect_clean().map(drop)
    }

    /// The program is silent, but given an argument it reports the use after free in `bug.c`.
    fn expect_bug_found(&self, program: &str) -> Result<()> {
        self.capture(program)?.expect_clean()?;
        self.capture(&format!("{program} bug"))?
            .expect_failure(self.bug_kind())?
            .expect_stderr(["bug.c:8"])
            .map(drop)
    }

    fn bug_kind(&self) -> &'static str {
        match self.mode {
            Mode::Address | Mode::AddressThread => "AddressSanitizer: heap-use-after-free",
            Mode::Hwaddress => "HWAddressSanitizer: tag-mismatch",
            Mode::Thread => "ThreadSanitizer: heap-use-after-free",
        }
    }

    fn path(&self) -> &Path {
        self.directory.path()
    }
}
