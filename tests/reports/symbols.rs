//! Every form of debug information gives the same frames.

use anyhow::Result;

use crate::Build;

fn expect_full_frames(build: &Build) -> Result<()> {
    let frames = ["#0", "in peek", "bugs.c:15:10", "#1", "in read_stale", "bugs.c:20", "in main"];
    let quote = "bugs.c:15 | return *pointer; // The bad read.";
    build.run("", "")?.expect_stderr(frames.into_iter().chain([quote])).map(drop)
}

#[test]
fn symbolizes_embedded_debug_info() -> Result<()> {
    [
        "-gdwarf-4",
        "-gdwarf-5 -no-pie",
        "-g -gdwarf64",
        "-gline-tables-only",
        "-g -gz=zlib",
        "-g -gz=zstd",
    ]
    .iter()
    .try_for_each(|flags| expect_full_frames(&Build::new("address", &format!("-O2 {flags}"))?))
}

#[test]
fn symbolizes_split_dwarf_and_dwp() -> Result<()> {
    for version in ["-gdwarf-4", "-gdwarf-5"] {
        let build = Build::new("address", &format!("-O2 {version} -gsplit-dwarf"))?;
        expect_full_frames(&build)?;
        let dwp_tool = build.run_tool("prustsan-cc", "-print-prog-name=llvm-dwp")?.stdout;
        build.run_tool(dwp_tool.trim(), "bugs.dwo -o bugs.dwp")?.expect_success()?;
        std::fs::remove_file(build.path("bugs.dwo"))?;
        expect_full_frames(&build)?;
    }
    Ok(())
}

#[test]
fn symbolizes_through_debuglink() -> Result<()> {
    let build = Build::new("address", "-O2 -g")?;
    std::fs::create_dir(build.path(".debug"))?;
    build
        .run_tool("objcopy", "--only-keep-debug --compress-debug-sections bugs .debug/info")?
        .expect_success()?;
    build
        .run_tool("objcopy", "--strip-all --add-gnu-debuglink=.debug/info bugs")?
        .expect_success()?;
    expect_full_frames(&build)
}

#[test]
fn falls_back_to_symbol_table_then_offsets() -> Result<()> {
    let build = Build::new("address", "-O2")?;
    build.run("", "")?.expect_stderr([
        "#0",
        "in read_stale (",
        "/bugs+0x",
        "freed by",
        "#0",
        "in free (",
    ])?;
    build.run_tool("strip", "bugs")?.expect_success()?;
    build.run("", "")?.expect_stderr([
        "#0",
        "  (",
        "/bugs+0x",
        "SUMMARY: AddressSanitizer: heap-use-after-free (",
    ])?;
    Ok(())
}

#[test]
fn report_survives_corrupt_debug_info() -> Result<()> {
    let build = Build::new("address", "-O2 -g")?;
    std::fs::write(
        build.path("noise"),
        (0..4096u32).map(|index| (index * index / 7) as u8).collect::<Vec<_>>(),
    )?;
    for section in [".debug_line", ".debug_abbrev", ".debug_info"] {
        build
            .run_tool("objcopy", &format!("--update-section {section}=noise bugs"))?
            .expect_success()?;
        build
            .run("", "")?
            .expect_stderr(["in read_stale", "SUMMARY: AddressSanitizer: heap-use-after-free"])?;
    }
    Ok(())
}

#[test]
fn runtime_frames_are_hidden_except_interceptors() -> Result<()> {
    for mode in ["address", "hwaddress", "thread"] {
        let outcome = Build::new(mode, "-O2 -g")?.run("", "")?.expect_stderr(["#0 ", " free "])?;
        let mut frames = outcome.stderr.lines().filter(|line| line.trim_start().starts_with('#'));
        assert!(
            frames.all(|line| !line.contains("prustsan_") && !line.contains("::")),
            "{outcome}"
        );
    }
    Ok(())
}

#[test]
fn debugger_stops_in_faulting_frame() -> Result<()> {
    let build = Build::new("address", "-O0 -g")?;
    let stop = ["SIGTRAP", "in peek (", "bugs.c:15", "$1 = 42", "exited with code 01"];
    let calls = ["print (int)abs(-7)", r#"print (long)strlen("four")"#, "continue"];
    for (commands, results) in [(&[][..], &[][..]), (&calls, &["$2 = 7", "$3 = 4"])] {
        let mut gdb = build.create_command("gdb");
        gdb.args(["-batch", "-nx"]);
        for line in [&["run", "up", "print kept"], commands, &["continue"]].concat() {
            gdb.args(["-ex", line]);
        }
        let outcome = prustsan_tests::Outcome::capture(gdb.arg("./bugs"))?;
        for text in stop.iter().chain(results) {
            assert!(outcome.stdout.contains(text), "no `{text}` in {outcome}");
        }
        assert_eq!(outcome.stderr.matches("ERROR: ").count(), 1, "{outcome}");
    }
    Ok(())
}
