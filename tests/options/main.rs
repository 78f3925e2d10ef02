//! The observable effect of each run-time option.
//!
//! A table's row is `ARGUMENTS | OPTIONS | +TEXT` or `... | -TEXT`. The program runs with and
//! without the last of `OPTIONS`, which must add `TEXT` to its output, or remove it.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use prustsan_tests::{Outcome, create_command, get_bin_directory, get_workspace_root};

const COMMON_ROWS: &str = include_str!("common.txt");
const MEMORY_ROWS: &str = include_str!("memory.txt");
const ADDRESS_ROWS: &str = include_str!("address.txt");
const HWADDRESS_ROWS: &str = include_str!("hwaddress.txt");
const THREAD_ROWS: &str = include_str!("thread.txt");

fn check_row(row: &str, create_program: impl Fn(&str) -> Command) -> Result<()> {
    let columns: Vec<_> = row.splitn(3, '|').map(str::trim).collect();
    let [arguments, options, effect] = columns[..].try_into().context("expected 3 columns")?;
    let (sign, text) = effect.split_at(1);
    let base_options = options.rsplit_once(':').map_or("", |(base, _)| base);
    for (options, is_expected) in [(base_options, sign == "-"), (options, sign == "+")] {
        let outcome = Outcome::capture(create_program(options).args(arguments.split(' ')))?;
        let output = format!("{}{}{}\n", outcome.stdout, outcome.stderr, outcome.status);
        ensure!(!output.contains("internal error"), "{outcome}");
        ensure!(output.contains(text) == is_expected, "expected contains={is_expected}\n{outcome}");
    }
    Ok(())
}

fn check_tables(mode: &str, variable: &str, base_options: &str, tables: &[&str]) -> Result<()> {
    let directory = tempfile::tempdir()?;
    let source = get_workspace_root().join("tests/options/scenarios.cpp");
    for output in ["-rdynamic -o scenarios", "-DLIBRARY -shared -fPIC -o library.so"] {
        let mut compiler = create_command(get_bin_directory().join("prustsan-c++"));
        compiler.current_dir(&directory).arg(&source).arg(format!("-fsanitize={mode}"));
        compiler.args(["-std=c++20", "-g", "-w", "-fno-builtin", "-fsanitize-recover=all"]);
        // The variable under test selects the scenarios.
        compiler.arg(format!("-D{variable}"));
        Outcome::capture(compiler.args(output.split(' ')))?.expect_success()?;
    }
    std::fs::write(directory.path().join("suppressions"), "leak:leak_blocks\nrace:store_value\n")?;
    let create_program = |options: &str| {
        let mut program = create_command("./scenarios");
        program.current_dir(&directory).env(variable, format!("{base_options}:{options}"));
        program
    };
    let failures: Vec<_> = (tables.iter().flat_map(|table| table.lines()))
        .filter_map(|row| Some(format!("{row}: {:#}", check_row(row, create_program).err()?)))
        .collect();
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

#[test]
fn address_options_have_their_effects() -> Result<()> {
    check_tables("address", "ASAN_OPTIONS", "", &[COMMON_ROWS, MEMORY_ROWS, ADDRESS_ROWS])
}

#[test]
fn hwaddress_options_have_their_effects() -> Result<()> {
    let tables = [COMMON_ROWS, MEMORY_ROWS, HWADDRESS_ROWS];
    check_tables("hwaddress", "HWASAN_OPTIONS", "detect_leaks=1", &tables)
}

#[test]
fn thread_options_have_their_effects() -> Result<()> {
    let base_options = "halt_on_error=1:atexit_sleep_ms=0";
    check_tables("thread", "TSAN_OPTIONS", base_options, &[COMMON_ROWS, THREAD_ROWS])
}

#[test]
fn each_tool_keeps_its_options_in_one_build() -> Result<()> {
    let base_options = "halt_on_error=1:atexit_sleep_ms=0";
    check_tables("address,thread", "TSAN_OPTIONS", base_options, &[THREAD_ROWS])?;
    // These rows need allocation stacks that end in prebuilt code, which thread mode's do not.
    let applies = |row: &&str| !row.contains("fast_unwind_on_malloc") && !row.contains("use_ld_");
    let rows = [COMMON_ROWS, MEMORY_ROWS, ADDRESS_ROWS].into_iter().flat_map(str::lines);
    check_tables("address,thread", "ASAN_OPTIONS", "", &Vec::from_iter(rows.filter(applies)))
}
