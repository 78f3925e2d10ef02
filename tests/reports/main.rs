//! Reports, as they reach users: through logs, debug files, debuggers and `prustsan report`.

mod logs;
mod stress;
mod symbols;

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use prustsan_tests::{Outcome, create_command, get_bin_directory, get_workspace_root};
use tempfile::TempDir;

/// A scratch directory that holds `bugs.c`, built as `bugs`.
struct Build {
    directory: TempDir,
    mode: &'static str,
}

impl Build {
    fn new(mode: &'static str, flags: &str) -> Result<Build> {
        let build = Build { directory: tempfile::Builder::new().prefix("a b%").tempdir()?, mode };
        std::fs::copy(get_workspace_root().join("tests/reports/bugs.c"), build.path("bugs.c"))?;
        let flags = format!("-fsanitize={mode} -fuse-ld=lld {flags}");
        build.run_tool("prustsan-cc", &format!("{flags} -c bugs.c"))?.expect_success()?;
        build.run_tool("prustsan-cc", &format!("{flags} bugs.o -o bugs"))?.expect_success()?;
        Ok(build)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// One of our commands, or else one on the path.
    fn create_command(&self, name: &str) -> Command {
        let path = get_bin_directory().join(name);
        let mut command = create_command(if path.exists() { path } else { name.into() });
        command.current_dir(&self.directory);
        command
    }

    fn run_tool(&self, name: &str, arguments: &str) -> Result<Outcome> {
        Outcome::capture(self.create_command(name).args(arguments.split_whitespace()))
    }

    fn run(&self, scenario: &str, options: &str) -> Result<Outcome> {
        let variable = match self.mode {
            "address" => "ASAN_OPTIONS",
            "hwaddress" => "HWASAN_OPTIONS",
            _ => "TSAN_OPTIONS",
        };
        Outcome::capture(self.create_command("./bugs").arg(scenario).env(variable, options))
    }
}
