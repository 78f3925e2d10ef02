//! Generated loops and access patterns with known answers. With the planner, without it and at -O0,
//! a build must report exactly the cases that have a bug, and compute what native code does.
//!
//! `PRUSTSAN_SEED` chooses other cases.

mod indirect;
mod pattern;
mod program;
mod undefined;

use anyhow::{Result, ensure};
use program::{Case, program};
use prustsan_tests::{Outcome, create_command, get_bin_directory};

const CASES: u64 = 200;
const THREAD_MODE: &str = "-fsanitize=thread";
const RULES: [&str; 8] =
    ["safe", "in-range", "repeat", "merged", "hoisted", "bounds-only", "extent", "shared-probe"];

/// Returns what the compiler said, and the run.
fn build_and_run(source: &str, flags: &[&str]) -> Result<(String, Outcome)> {
    let directory = tempfile::tempdir()?;
    std::fs::write(directory.path().join("cases.c"), source)?;
    let mut compile = create_command(get_bin_directory().join("prustsan-cc"));
    compile
        .args(["cases.c", "-w", "-fverify-intermediate-code"])
        .args(flags)
        .current_dir(&directory);
    let messages = Outcome::capture(&mut compile)?.expect_success()?.stderr;
    let mut run = create_command(directory.path().join("a.out"));
    run.env("ASAN_OPTIONS", "symbolize=0").env("HWASAN_OPTIONS", "symbolize=0");
    run.env("TSAN_OPTIONS", "symbolize=0:halt_on_error=1:atexit_sleep_ms=0");
    Ok((messages, Outcome::capture(&mut run)?.expect_success()?))
}

fn choose_seeds() -> Result<Vec<u64>> {
    let first = std::env::var("PRUSTSAN_SEED").map_or(Ok(0), |seed| seed.parse::<u64>())? * CASES;
    Ok((first..first + CASES).collect())
}

/// Returns what the compiler said.
fn agrees(flags: &[&str]) -> Result<String> {
    let seeds = choose_seeds()?;
    let generate = |&seed: &u64| match seed % 5 {
        0 => indirect::generate_case(seed),
        _ => Case::new(seed, flags.contains(&THREAD_MODE)),
    };
    let cases: Vec<Case> = seeds.iter().map(generate).collect();
    let source = program(&seeds, &cases);
    let (_, native) = build_and_run(&source, &[])?;
    let (messages, checked) = build_and_run(&source, flags)?;
    ensure!(checked.stdout.lines().count() == cases.len(), "a case printed nothing");
    for ((case, native), checked) in
        cases.iter().zip(native.stdout.lines()).zip(checked.stdout.lines())
    {
        let expected = if case.has_bug { "bug" } else { native };
        ensure!(checked == expected, "expected {expected}, got {checked} from\n{}", case.source);
    }
    let bugs = cases.iter().filter(|case| case.has_bug).count();
    ensure!(checked.stderr.matches("SUMMARY:").count() == bugs, "a case failed without a report");
    ensure!(!checked.stderr.contains("SEGV"), "a case crashed");
    Ok(messages)
}

fn agrees_in_every_build(sanitize: &str, rules: &[&str]) -> Result<()> {
    let statistics = agrees(&[sanitize, "-O2", "-mllvm", "-prustsan-stats"])?;
    for &rule in rules {
        let is_reached = |line: &str| matches!(line.split_whitespace().take(2).collect::<Vec<_>>()[..], [count, name] if name == rule && count != "0");
        ensure!(statistics.lines().any(is_reached), "no case reaches the rule `{rule}`");
    }
    agrees(&[sanitize, "-O1", "-mllvm", "-prustsan-plan=false"])?;
    agrees(&[sanitize, "-O0"]).map(drop)
}

#[test]
fn address_mode_agrees() -> Result<()> {
    agrees_in_every_build("-fsanitize=address", &RULES)
}

#[test]
fn hwaddress_mode_agrees() -> Result<()> {
    agrees_in_every_build("-fsanitize=hwaddress", &RULES)
}

#[test]
fn thread_mode_agrees() -> Result<()> {
    agrees_in_every_build(THREAD_MODE, &["repeat", "merged", "hoisted"])
}

/// The first set of cases has memory errors, and the second has races.
#[test]
fn address_thread_mode_agrees() -> Result<()> {
    agrees(&["-fsanitize=address,thread", "-O2"])?;
    agrees(&["-fsanitize=address", THREAD_MODE, "-O2"]).map(drop)
}

/// The optimizer may remove a bug, so the reference is the same optimized code with every check.
#[test]
fn planner_keeps_reports_of_undefined_behaviour() -> Result<()> {
    let seeds = choose_seeds()?;
    for sanitize in ["-fsanitize=address", "-fsanitize=hwaddress", THREAD_MODE] {
        let generate = |&seed| undefined::generate_case(seed, sanitize != THREAD_MODE);
        let cases: Vec<Case> = seeds.iter().map(generate).collect();
        let source = program(&seeds, &cases);
        let (_, planned) = build_and_run(&source, &[sanitize, "-O2"])?;
        let (_, reference) =
            build_and_run(&source, &[sanitize, "-O2", "-mllvm", "-prustsan-plan=false"])?;
        ensure!(planned.stdout.lines().count() == cases.len(), "a case printed nothing");
        for ((case, actual), expected) in
            cases.iter().zip(planned.stdout.lines()).zip(reference.stdout.lines())
        {
            let Case { source, has_bug } = case;
            ensure!(
                actual == expected,
                "{sanitize}: expected {expected}, got {actual} from\n{source}"
            );
            ensure!(*has_bug || actual != "bug", "{sanitize}: false report from\n{source}");
        }
        let bug_count = cases.iter().filter(|case| case.has_bug).count();
        let report_count = planned.stderr.matches("SUMMARY:").count();
        ensure!(
            2 * report_count > bug_count,
            "{sanitize}: {report_count} reports for {bug_count} bugs"
        );
        ensure!(!planned.stderr.contains("SEGV"), "{sanitize}: a case crashed");
    }
    Ok(())
}
