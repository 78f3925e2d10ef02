//! Checks clang, the plugin and each mode on this machine, and says how to fix what fails.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Output};

use anyhow::{Context, Result, ensure};
use prustsan_abi::Mode;
use prustsan_packaging::layout::Runtime;

use crate::compiler::join_option;
use crate::installation::Installation;
use crate::toolchain::{Language, Toolchain};

/// Correct without an argument. With one, it has a use after free and a leak, both on line 6.
const PROBE: &str = "#include <stdlib.h>
int main(int count, char **arguments) {
  char *block = malloc(1);
  *block = 0;
  free(block);
  return count > 1 && (*block | !malloc(1));
}
";

const REINSTALL: &str = "Install prustsan again, or rebuild it for this clang.";

struct Checker<'a> {
    installation: Installation,
    scratch: &'a Path,
    source: PathBuf,
}

pub fn check_installation() -> Result<ExitCode> {
    let scratch = tempfile::tempdir().context("cannot create a temporary directory")?;
    let source = scratch.path().join("probe.c");
    std::fs::write(&source, PROBE)?;
    let checker = Checker { installation: Installation::find()?, scratch: scratch.path(), source };

    // Each mode would only repeat a failure of clang or of the plugin.
    let mut has_passed = print_result("clang", checker.check_clang())
        && print_result("plugin", checker.check_plugin());
    if has_passed {
        for runtime in Mode::ALL.into_iter().flat_map(|mode| Runtime::list_variants(mode, false)) {
            has_passed &= print_result(runtime.sanitizers(), checker.check_runtime(runtime));
        }
    }
    Ok(if has_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// An error's outermost message says how to fix it.
fn print_result(subject: &str, result: Result<String>) -> bool {
    match &result {
        Ok(detail) => println!("ok      {subject}: {detail}"),
        Err(error) => {
            let causes: Vec<String> = error.chain().skip(1).map(ToString::to_string).collect();
            let cause = causes.join(": ").trim_end().replace('\n', "\n        ");
            println!("FAILED  {subject}: {cause}\n        {error}");
        }
    }
    result.is_ok()
}

impl Checker<'_> {
    fn check_clang(&self) -> Result<String> {
        let format_advice =
            |major| format!("Install clang-{major} and libclang-rt-{major}-dev, or the like.");
        let newest = self.installation.list_versions()?.pop();
        let newest = newest.context("there is no plugin").context(REINSTALL)?;
        let toolchain = Toolchain::find(&self.installation).context(format_advice(newest))?;
        let headers = toolchain.resource_directory.join("include/sanitizer");
        (headers.metadata().with_context(|| headers.display().to_string()))
            .context(format_advice(toolchain.major_version))?;
        let mut clang = toolchain.create_command(Language::C);
        read_stdout(clang.arg(&self.source).arg("-o").arg(self.scratch.join("plain")))
            .context("Install libc's headers and a linker (libc6-dev and binutils).")?;
        Ok(format!("{} is version {}", toolchain.clang.display(), toolchain.major_version))
    }

    fn check_plugin(&self) -> Result<String> {
        let toolchain = Toolchain::find(&self.installation)?;
        let plugin = self.installation.version_directory(toolchain.major_version).plugin();
        let mut clang = toolchain.create_command(Language::C);
        clang.arg(join_option("-fpass-plugin=", &plugin));
        let code = read_stdout(clang.args(["-S", "-o-"]).arg(&self.source)).context(REINSTALL)?;
        let is_instrumented = code.contains(Mode::Address.start_symbol());
        is_instrumented.then_some(()).context("it instruments nothing").context(REINSTALL)?;
        Ok(plugin.display().to_string())
    }

    fn check_runtime(&self, runtime: Runtime) -> Result<String> {
        // A linker silently skips a thin archive's missing member.
        let object = self.installation.runtime_directory().join(runtime.name()).with_extension("o");
        object.metadata().with_context(|| object.display().to_string()).context(REINSTALL)?;
        let program = self.scratch.join(runtime.name());
        let mut compiler = Command::new(std::env::current_exe()?);
        compiler.args(["cc", "-g", &format!("-fsanitize={}", runtime.sanitizers())]);
        read_stdout(compiler.arg(&self.source).arg("-o").arg(&program)).context(REINSTALL)?;

        let variables = match runtime.mode {
            _ if runtime.is_leak_only => "LSAN_OPTIONS",
            Mode::Address => "ASAN_OPTIONS and LSAN_OPTIONS",
            Mode::Hwaddress => "HWASAN_OPTIONS",
            Mode::Thread => "TSAN_OPTIONS",
            Mode::AddressThread => "ASAN_OPTIONS, LSAN_OPTIONS and TSAN_OPTIONS",
        };
        read_stdout(&mut Command::new(&program)).with_context(|| {
            format!(
                "Check {variables}. The runtime reserves much address space: `ulimit -v` must be \
                 unlimited, and the sysctl vm.overcommit_memory must not be 2."
            )
        })?;
        let report = run_command(Command::new(&program).arg("bug"))?.stderr;
        let is_reported = String::from_utf8_lossy(&report).contains("probe.c:6");
        is_reported
            .then(|| "a correct program is silent, and a bug is reported with its line".to_owned())
            .context("a bug was not reported with its line")
            .with_context(|| format!("Check {variables}, which can hide or redirect reports."))
    }
}

fn run_command(command: &mut Command) -> Result<Output> {
    command.output().with_context(|| format!("cannot run {}", command.get_program().display()))
}

/// Fails unless `command` succeeds.
fn read_stdout(command: &mut Command) -> Result<String> {
    let output = run_command(command)?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{}\n{stderr}", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
