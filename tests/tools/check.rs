//! `prustsan check`.

use anyhow::{Result, ensure};
use prustsan_tests::Outcome;

use crate::{ADDRESS_ONLY, ALL_MODES, Project, tests};

tests! {
    check_collects_discarded_reports: ALL_MODES,
    check_keeps_options_and_exit_status: ADDRESS_ONLY,
    check_collects_ubsan_and_stock_reports: ADDRESS_ONLY,
    baseline_separates_known_and_new_bugs: ADDRESS_ONLY,
    invalid_baseline_fails_before_the_command: ADDRESS_ONLY,
    baseline_survives_edits_and_flags: ADDRESS_ONLY,
    sarif_paths_are_relative_to_repository: ADDRESS_ONLY,
}

/// Runs `script`, and expects `status` and each of `texts` on stdout.
fn expect_result(project: &Project, script: &str, status: i32, texts: &[&str]) -> Result<Outcome> {
    let outcome = project.capture(script)?;
    ensure!(outcome.status.code() == Some(status), "expected status {status}\n{outcome}");
    for text in texts {
        ensure!(outcome.stdout.contains(text), "expected `{text}` on stdout\n{outcome}");
    }
    Ok(outcome)
}

fn check_collects_discarded_reports(project: &Project) -> Result<()> {
    project.compile("prustsan-cc $FLAGS main.c bug.c")?;
    let script = "prustsan check -- sh -c '
        exec >/dev/null 2>&1
        ./a.out bug
        export ASAN_OPTIONS=log_path=a HWASAN_OPTIONS=log_path=b TSAN_OPTIONS=log_path=c
        (cd crate && ../a.out bug)
        (sleep 0.2; ./a.out bug) &
        true'";
    let count = format!("    3 x {}", project.bug_kind());
    expect_result(project, script, 1, &[&count, "bug.c:8", "1 distinct bug in 3 reports"]).map(drop)
}

fn check_keeps_options_and_exit_status(project: &Project) -> Result<()> {
    project.compile("prustsan-cc $FLAGS main.c bug.c")?;
    expect_result(project, "prustsan check ./a.out", 0, &["0 distinct bugs"])?;
    expect_result(project, "prustsan check -- sh -c 'exit 7'", 7, &[])?;
    expect_result(project, "prustsan check -- sh -c 'kill $$'", 143, &[])?;
    expect_result(project, "prustsan check -- ./absent", 2, &[])?.expect_stderr(["./absent"])?;
    let script = "ASAN_OPTIONS=exitcode=42:log_path=own \
                  prustsan check -- sh -c './a.out bug; echo status $?; cat own.*'";
    expect_result(project, script, 1, &["status 42", "SUMMARY: ", "in 1 report\n"]).map(drop)
}

fn check_collects_ubsan_and_stock_reports(project: &Project) -> Result<()> {
    project.compile(
        "prustsan-cc $FLAGS,undefined main.c bug.c
         clang $FLAGS main.c bug.c -o stock",
    )?;
    let script = "UBSAN_OPTIONS=halt_on_error=1:exitcode=9 \
                  prustsan check -- sh -c './stock bug; ./a.out bug; ./a.out a b; echo status $?'";
    let overflow = "1 x UndefinedBehaviorSanitizer: signed-integer-overflow";
    let texts = ["status 9", overflow, "2 x AddressSanitizer", "2 distinct bugs in 3 reports"];
    expect_result(project, script, 1, &texts).map(drop)
}

fn baseline_separates_known_and_new_bugs(project: &Project) -> Result<()> {
    project.compile("prustsan-cc $FLAGS,undefined main.c bug.c")?;
    let check = "prustsan check --baseline known.jsonl";
    let update = format!("{check} --update-baseline -- sh -c './a.out bug; exit 3'");
    expect_result(project, &update, 3, &["Wrote known.jsonl"])?;
    let known = format!("{check} -- sh -c './a.out bug; exit 0'");
    expect_result(project, &known, 0, &["(in the baseline)", "; 0 new"])?;
    let unmatched = "No longer occurs: AddressSanitizer: heap-use-after-free";
    expect_result(project, &format!("{check} ./a.out a b"), 1, &["(new)", "; 1 new", unmatched])?;

    // An editor's byte-order mark and line endings are accepted, and a user's key is kept.
    project.run(r#"sed -i 's/^{/\xef\xbb\xbf{"comment": "later", /; s/$/\r\n/' known.jsonl"#)?;
    expect_result(project, &known, 0, &["; 0 new"])?;
    project.run(&format!(
        "{check} --update-baseline -- sh -c './a.out a b; ./a.out bug; true'
         LC_ALL=C sort --check known.jsonl
         test $(wc -l < known.jsonl) = 2
         grep comment known.jsonl | grep -q heap-use-after-free"
    ))?;
    Ok(())
}

fn invalid_baseline_fails_before_the_command(project: &Project) -> Result<()> {
    let edited = r#"echo '{"fingerprint":"1","tool":"a","kind":"b","stacks":[]}' > known"#;
    for (setup, message) in [
        ("true", "cannot read the baseline known"),
        (r"printf '\n<<<<<<< HEAD\n' > known", "known:2: invalid baseline entry"),
        (edited, "the fingerprint does not match"),
    ] {
        let script = format!("{setup}; prustsan check --baseline known -- echo started");
        let outcome = expect_result(project, &script, 2, &[])?.expect_stderr([message])?;
        ensure!(outcome.stdout.is_empty(), "expected no run\n{outcome}");
    }
    project.run("prustsan check --baseline known --update-baseline true; test ! -s known").map(drop)
}

fn baseline_survives_edits_and_flags(project: &Project) -> Result<()> {
    project.run(
        "prustsan-c++ $FLAGS -O0 lambda.cpp
         prustsan check --baseline known --update-baseline -- sh -c './a.out; true'",
    )?;
    let fingerprint = project.run(r#"cut -d'"' -f4 known"#)?.stdout;
    let expected = format!("[{}] (in the baseline)", fingerprint.trim());
    project.run(r"sed -i 's|// INSERTION|app::call_function([] {});\n\n|' lambda.cpp")?;
    for flags in ["-O2", "-O0 -gline-tables-only", "-O2 -gline-tables-only"] {
        project.compile(&format!("prustsan-c++ $FLAGS {flags} lambda.cpp"))?;
        let script = "prustsan check --baseline known -- sh -c './a.out; true'";
        expect_result(project, script, 0, &[&expected])?;
    }
    Ok(())
}

fn sarif_paths_are_relative_to_repository(project: &Project) -> Result<()> {
    let script = "mkdir .git build; cd build
                  prustsan-cc $FLAGS ../main.c ../bug.c
                  prustsan check --sarif output/bugs.sarif -- ./a.out bug";
    expect_result(project, script, 1, &[])?;
    let text = std::fs::read_to_string(project.path().join("build/output/bugs.sarif"))?;
    let document: serde_json::Value = serde_json::from_str(&text)?;
    let result = &document["runs"][0]["results"][0];
    let uri = &result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"];
    ensure!(uri == "bug.c" && result["baselineState"] == "new", "unexpected result {result}");
    Ok(())
}
