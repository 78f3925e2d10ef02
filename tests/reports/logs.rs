//! Log files, their formats, and the settings that choose them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use prustsan_tests::{Outcome, create_command, get_workspace_root};
use serde_json::Value;

use crate::Build;

/// Continues after the first of its two bugs.
fn build_with_recovery(flags: &str) -> Result<Build> {
    Build::new("address", &format!("-g -fsanitize-recover=address {flags}"))
}

fn find_only_file(directory: &Path) -> Result<PathBuf> {
    let files: Vec<_> = directory.read_dir()?.collect::<Result<_, _>>()?;
    let [file] = &files[..] else { anyhow::bail!("expected one log, not {files:?}") };
    Ok(file.path())
}

fn parse_json_lines(text: &str) -> Result<Vec<Value>> {
    Ok(text.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)
}

/// Checks a document against OASIS's schema, as the serde-sarif package publishes it.
fn validate_sarif(text: &str) -> Result<Value> {
    let mut cargo = create_command(env!("CARGO"));
    cargo.args(["metadata", "--format-version=1"]).current_dir(get_workspace_root());
    let metadata: Value =
        serde_json::from_str(&Outcome::capture(&mut cargo)?.expect_success()?.stdout)?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let package = packages.find(|package| package["name"] == "serde-sarif").context("no schema")?;
    let manifest = Path::new(package["manifest_path"].as_str().context("no manifest")?);
    let schema = std::fs::read_to_string(manifest.with_file_name("src/schema.json"))?;

    let convert_error = |error: &dyn std::fmt::Display| anyhow!("{error:#}");
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    compiler.enable_format_assertions();
    compiler
        .add_resource("urn:sarif", serde_json::from_str(&schema)?)
        .map_err(|it| convert_error(&it))?;
    let index = compiler.compile("urn:sarif", &mut schemas).map_err(|it| convert_error(&it))?;
    let document = serde_json::from_str(text)?;
    schemas.validate(&document, index).map_err(|it| convert_error(&it))?;
    Ok(document)
}

#[test]
fn log_has_stock_name_and_survives_chdir() -> Result<()> {
    let build = Build::new("address", "-g")?;
    let outcome = build.run("elsewhere", "log_path=new/log:log_exe_name=1:log_suffix=.txt")?;
    assert_eq!((outcome.status.code(), &*outcome.stderr), (Some(1), ""));
    let log = find_only_file(&build.path("new"))?;
    let name = log.file_name().and_then(|name| name.to_str()).context("no name")?;
    let pid =
        name.strip_prefix("log.bugs.").and_then(|it| it.strip_suffix(".txt")).context("name")?;
    assert!(std::fs::read_to_string(&log)?.contains(&format!("==bugs=={pid}==ERROR: Address")));
    Ok(())
}

#[test]
fn unwritable_log_falls_back_to_stderr() -> Result<()> {
    let outcome = Build::new("address", "-g")?.run("", "log_path=bugs.c/log")?;
    outcome.expect_stderr([
        "cannot write '",
        "Not a directory",
        "ERROR: AddressSanitizer: heap-use-after-free",
    ])?;
    Ok(())
}

#[test]
fn json_fingerprints_are_stable_and_distinct() -> Result<()> {
    let records = |flags| {
        parse_json_lines(
            &build_with_recovery(flags)?.run("", "log_format=json:halt_on_error=0")?.stderr,
        )
    };
    let (first, second) = (records("-O0")?, records("-O2 -no-pie")?);
    let [read, write] = &first[..] else { anyhow::bail!("{first:?}") };
    assert_eq!(read["kind"], "heap-use-after-free");
    assert_eq!((&read["access"]["size"], &write["access"]["is_write"]), (&4.into(), &true.into()));
    assert_ne!(read["fingerprint"], write["fingerprint"]);
    assert_eq!(read["fingerprint"], second[0]["fingerprint"]);
    assert_eq!(write["fingerprint"], second[1]["fingerprint"]);
    Ok(())
}

#[test]
fn sarif_is_valid_after_each_report_of_any_mode() -> Result<()> {
    let builds = [
        (build_with_recovery("-O1")?, 2),
        (Build::new("hwaddress", "")?, 1),
        (Build::new("thread", "-g")?, 2),
    ];
    for (build, count) in builds {
        build.run("", "log_format=sarif:log_path=logs/log:halt_on_error=0")?;
        let document =
            validate_sarif(&std::fs::read_to_string(find_only_file(&build.path("logs"))?)?)?;
        assert_eq!(document["runs"][0]["results"].as_array().map(Vec::len), Some(count));
        validate_sarif(
            &build.run_tool("prustsan", "report --format sarif logs")?.expect_clean()?.stdout,
        )?;
    }
    assert!(validate_sarif(r#"{"version":"2.1.0","runs":[{}]}"#).is_err());
    Ok(())
}

#[test]
fn logs_of_every_format_fold_into_the_same_bugs() -> Result<()> {
    for build in [build_with_recovery("-O1")?, Build::new("thread", "-g")?] {
        for format in ["text", "json", "sarif"] {
            build.run("", &format!("log_format={format}:log_path=logs/log:halt_on_error=0"))?;
        }
        let outcome = build.run_tool("prustsan", "report --check logs")?;
        assert_eq!(outcome.status.code(), Some(1));
        assert_eq!(outcome.stdout.matches("    3 x ").count(), 2, "{outcome}");
        assert!(outcome.stdout.contains("bugs.c:15 in peek\n"), "{outcome}");
        assert!(outcome.stdout.ends_with("2 distinct bugs in 6 reports\n"), "{outcome}");
    }
    Ok(())
}

/// `old-logs` has one report in each format, with a fingerprint as version 0.1.0 computed it.
#[test]
fn logs_with_old_fingerprints_fold_with_new_ones() -> Result<()> {
    let build = Build::new("address", "-O2 -g")?;
    build.run("", "log_format=json:log_path=logs/log")?;
    let mut report = build.create_command("prustsan");
    report.args(["report", "logs"]).arg(get_workspace_root().join("tests/reports/old-logs"));
    let outcome = Outcome::capture(&mut report)?.expect_clean()?;
    assert!(outcome.stdout.ends_with("1 distinct bug in 4 reports\n"), "{outcome}");
    Ok(())
}

#[test]
fn invalid_options_fail_at_startup() -> Result<()> {
    let build = Build::new("address", "")?;
    std::fs::write(build.path("known"), "\u{feff}# ours\r\nleak:a\r\nleek:b\r\n")?;
    for (options, message) in [
        ("suppressions=known", "known:3: unknown kind of suppression 'leek'; did you mean 'leak'?"),
        ("suppressions=absent", "suppressions: cannot read 'absent': No such file or directory"),
        ("detect_leaks=2", "ASAN_OPTIONS: detect_leaks must be 0, 1, false or true, not '2'"),
    ] {
        let outcome = build.run("", options)?.expect_failure(message)?;
        assert_eq!(outcome.stderr.lines().count(), 1, "{outcome}");
    }
    Ok(())
}

#[test]
fn fuzzing_service_options_are_accepted() -> Result<()> {
    let options = "allocator_release_to_os_interval_ms=500:fast_unwind_on_fatal=0:handle_abort=2:\
        max_uar_stack_size_log=16:print_scariness=1:quarantine_size_mb=10:dedup_token_length=3:\
        external_symbolizer_path=/out/llvm-symbolizer:malloc_context_size=0:help=1";
    let outcome = Build::new("address", "-g")?.run("", options)?;
    assert!(!outcome.stderr.contains("WARNING"), "{outcome}");
    outcome.expect_stderr([
        "quarantine_size_mb",
        "(Current Value: 10)",
        "DEDUP_TOKEN: peek--read_stale--main",
    ])?;
    Ok(())
}
