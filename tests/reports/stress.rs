//! Reports under concurrency and failing I/O.

use std::os::unix::process::ExitStatusExt;

use anyhow::Result;

use crate::Build;

#[test]
fn concurrent_errors_print_one_complete_report() -> Result<()> {
    for mode in ["address", "hwaddress"] {
        let build = Build::new(mode, "-O1 -g")?;
        for _ in 0..20 {
            let outcome = build.run("threads", "")?.expect_failure("in read_together")?;
            for marker in ["ERROR: ", "SUMMARY: "] {
                assert_eq!(outcome.stderr.matches(marker).count(), 1, "{outcome}");
            }
        }
    }
    Ok(())
}

#[test]
fn child_reports_after_fork_during_printing() -> Result<()> {
    for mode in ["address", "hwaddress", "thread"] {
        let outcome = Build::new(mode, "-O1 -g")?.run("children", "halt_on_error=1")?;
        assert_eq!(outcome.stderr.matches("SUMMARY: ").count(), 5, "{mode}");
    }
    Ok(())
}

#[test]
fn report_survives_symbolizer_fault() -> Result<()> {
    let build = Build::new("address", "-O1 -g -fsanitize-recover=address")?;
    build.run_tool("objcopy", "--only-keep-debug bugs info")?.expect_success()?;
    build.run_tool("objcopy", "--strip-all --add-gnu-debuglink=info bugs")?.expect_success()?;
    let outcome = build.run("truncate", "halt_on_error=0")?;
    outcome.expect_stderr([
        "in read_stale",
        "cannot read symbols",
        "WRITE of size 4",
        "/bugs+0x",
        "SUMMARY: ",
    ])?;
    Ok(())
}

#[test]
fn exit_status_is_kept_when_stderr_is_unwritable() -> Result<()> {
    let build = Build::new("address", "-O1 -g")?;
    for scenario in ["closed", "broken-pipe"] {
        assert_eq!(build.run(scenario, "exitcode=42")?.status.code(), Some(42));
    }
    Ok(())
}

#[test]
fn abort_on_error_raises_sigabrt() -> Result<()> {
    const SIGABRT: i32 = 6;
    let outcome = Build::new("address", "-O1")?.run("", "abort_on_error=1:handle_abort=1")?;
    assert_eq!(outcome.status.signal(), Some(SIGABRT));
    assert_eq!(outcome.stderr.matches("ERROR: ").count(), 1, "{outcome}");
    Ok(())
}

#[test]
fn leak_check_works_under_ptrace() -> Result<()> {
    let build = Build::new("address", "-O1 -g")?;
    let outcome = build.run_tool("gdb", "-batch -nx -ex run --args ./bugs leak-beside-thread")?;
    outcome.expect_stderr(["Direct leak of 77 byte(s)"])?;
    Ok(())
}
