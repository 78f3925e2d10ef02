//! How the three tools of `-fsanitize=address,thread` share a process.

use anyhow::{Result, ensure};
use prustsan_abi::Mode;

use crate::{Project, tests};

const COMBINED: &[Mode] = &[Mode::AddressThread];

tests! {
    each_tool_sets_its_exit_status: COMBINED,
    each_tool_has_its_log_and_suppressions: COMBINED,
    no_sanitize_disables_one_kind_of_check: COMBINED,
    ordered_free_gets_no_hint: COMBINED,
    mixed_objects_name_both_modes: COMBINED,
}

const RACE: &str = "ThreadSanitizer: data race";
const OVERFLOW: &str = "AddressSanitizer: heap-buffer-overflow";
const LEAK: &str = "LeakSanitizer: detected memory leaks";

/// Fails unless `script` exits with `status`, after exactly the reports in `expected`.
fn expect_reports(project: &Project, script: &str, status: i32, expected: &[&str]) -> Result<()> {
    let outcome = project.capture(script)?;
    let actual = [RACE, OVERFLOW, LEAK].into_iter().filter(|text| outcome.stderr.contains(text));
    ensure!(actual.eq(expected.iter().copied()), "expected {expected:?}\n{outcome}");
    ensure!(outcome.status.code() == Some(status), "expected status {status}\n{outcome}");
    Ok(())
}

fn each_tool_sets_its_exit_status(project: &Project) -> Result<()> {
    project.compile("prustsan-cc $FLAGS combined.c")?;
    let both = "ASAN_OPTIONS=exitcode=5 TSAN_OPTIONS=exitcode=6";
    let rows: [(&str, &str, i32, &[&str]); 10] = [
        ("", "race", 66, &[RACE]),
        ("", "race overflow", 1, &[RACE, OVERFLOW]),
        ("", "race leak", 1, &[RACE, LEAK]),
        (both, "race", 6, &[RACE]),
        (both, "overflow race", 5, &[OVERFLOW]),
        ("LSAN_OPTIONS=exitcode=0", "race leak", 66, &[RACE, LEAK]),
        ("TSAN_OPTIONS=halt_on_error=1", "race overflow", 66, &[RACE]),
        ("ASAN_OPTIONS=halt_on_error=1:report_bugs=0", "race overflow", 1, &[RACE, OVERFLOW]),
        ("TSAN_OPTIONS=detect_leaks=0:exitcode=0:report_bugs=0", "race leak", 1, &[LEAK]),
        ("TSAN_OPTIONS=exitcode=0", "race", 0, &[RACE]),
    ];
    rows.into_iter().try_for_each(|(variables, bugs, status, reports)| {
        expect_reports(project, &format!("{variables} ./a.out {bugs}"), status, reports)
    })
}

fn each_tool_has_its_log_and_suppressions(project: &Project) -> Result<()> {
    project.compile(
        "prustsan-cc $FLAGS combined.c; echo race:write_value > races; echo leak:leak_blocks > leaks",
    )?;
    let suppressed = "TSAN_OPTIONS=suppressions=races LSAN_OPTIONS=suppressions=leaks";
    expect_reports(project, &format!("{suppressed} ./a.out race leak"), 0, &[])?;
    let run = "./a.out race overflow";
    expect_reports(project, &format!("ASAN_OPTIONS=log_path=asan {run}"), 1, &[RACE])?;
    expect_reports(project, "cat asan.* >&2", 0, &[OVERFLOW])?;
    expect_reports(project, &format!("TSAN_OPTIONS=log_path=tsan {run}"), 1, &[OVERFLOW])?;
    expect_reports(project, "cat tsan.* >&2", 0, &[RACE])?;
    let one_log = "ASAN_OPTIONS=log_path=both TSAN_OPTIONS=log_path=both";
    expect_reports(project, &format!("{one_log} {run}"), 1, &[])?;
    expect_reports(project, "cat both.* >&2", 0, &[RACE, OVERFLOW])
}

fn no_sanitize_disables_one_kind_of_check(project: &Project) -> Result<()> {
    for (sanitizer, status, report) in [("thread", 1, OVERFLOW), ("address", 66, RACE)] {
        project.compile(&format!(
            r#"prustsan-cc $FLAGS -O1 '-DATTRIBUTE=__attribute__((no_sanitize("{sanitizer}")))' combined.c"#
        ))?;
        expect_reports(project, "./a.out race overflow", status, &[report])?;
    }
    Ok(())
}

fn ordered_free_gets_no_hint(project: &Project) -> Result<()> {
    project.compile("prustsan-cc $FLAGS combined.c")?;
    let outcome = project.capture("./a.out ordered-free")?.expect_failure(project.bug_kind())?;
    ensure!(!outcome.stderr.contains("HINT"), "{outcome}");
    Ok(())
}

fn mixed_objects_name_both_modes(project: &Project) -> Result<()> {
    for (object, program) in [("thread", "address,thread"), ("address,thread", "address")] {
        project.compile(&format!(
            "prustsan-cc -fsanitize={object} -c bug.c; prustsan-cc -fsanitize={program} main.c bug.o"
        ))?;
        project.capture("./a.out")?.expect_failure(&format!(
            "built for {object} mode, but the program has the runtime of {program} mode"
        ))?;
    }
    Ok(())
}
