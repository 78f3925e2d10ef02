//! libFuzzer and AFL++.

use anyhow::{Result, ensure};

use crate::{ADDRESS_ONLY, ALL_MODES, Project, tests};

tests! {
    libfuzzer_solves_comparisons_and_saves_the_crash: ALL_MODES,
    libfuzzer_saves_undefined_behavior: ADDRESS_ONLY,
    libfuzzer_finds_leaks: ADDRESS_ONLY,
    libfuzzer_enforces_malloc_limit: ALL_MODES,
    checks_add_no_coverage_counters: ALL_MODES,
    coverage_without_a_fuzzer: ALL_MODES,
    afl: ALL_MODES,
}

const BUILD: &str = "prustsan-cc -O1 fuzz.c bug.c $FLAGS,fuzzer";
/// A race does not end the program unless asked to.
const FUZZ: &str = "TSAN_OPTIONS=halt_on_error=1 ./a.out -seed=1 -runs=2000000";

fn libfuzzer_solves_comparisons_and_saves_the_crash(project: &Project) -> Result<()> {
    project.compile(&format!("{BUILD} -D'ACTION=use_block(1)'"))?;
    project
        .capture(FUZZ)?
        .expect_failure(project.bug_kind())?
        .expect_stderr(["Test unit written to ./crash-"])?;
    project.capture("./a.out crash-*")?.expect_failure(project.bug_kind()).map(drop)
}

fn libfuzzer_saves_undefined_behavior(project: &Project) -> Result<()> {
    let action = "-D'ACTION=use_block((int)size + 2147483647)'";
    project.compile(&format!("{BUILD},undefined -fno-sanitize-recover=all {action}"))?;
    project
        .capture(FUZZ)?
        .expect_failure("signed integer overflow")?
        .expect_stderr(["./crash-"])
        .map(drop)
}

fn libfuzzer_finds_leaks(project: &Project) -> Result<()> {
    project.compile(&format!("{BUILD} -D'ACTION=leak_block(8)'"))?;
    project
        .capture(FUZZ)?
        .expect_failure("LeakSanitizer")?
        .expect_stderr(["leak_block", "./leak-"])
        .map(drop)
}

fn libfuzzer_enforces_malloc_limit(project: &Project) -> Result<()> {
    project.compile(&format!("{BUILD} -D'ACTION=leak_block(20 << 20)'"))?;
    let stopped = project.capture(&format!("{FUZZ} -malloc_limit_mb=10"))?;
    stopped
        .expect_failure("out-of-memory (malloc(20971520))")?
        .expect_stderr(["leak_block", "./oom-"])
        .map(drop)
}

fn checks_add_no_coverage_counters(project: &Project) -> Result<()> {
    // Without optimisation, the mode has no other effect on the blocks of this file.
    let count_counters = |compiler: &str| {
        let script = format!(
            "{compiler} -fsanitize=fuzzer-no-link -c bug.c
             size -A bug.o | awk '/__sancov_cntrs/ {{ sum += $2 }} END {{ print sum }}'"
        );
        anyhow::Ok(project.run(&script)?.stdout.trim().parse::<u32>()?)
    };
    let (plain, checked) = (count_counters("clang")?, count_counters("prustsan-cc $FLAGS")?);
    ensure!(plain == checked, "{plain} counters without checks, but {checked} with them");
    Ok(())
}

/// A project's own tools and configuration probes are built so.
fn coverage_without_a_fuzzer(project: &Project) -> Result<()> {
    project.compile("prustsan-cc $FLAGS,fuzzer-no-link main.c bug.c")?;
    project.expect_bug_found("./a.out")
}

fn afl(project: &Project) -> Result<()> {
    project.compile(
        "prustsan-cc $FLAGS -fsanitize-coverage=trace-pc-guard afl.c bug.c \
             /usr/lib/afl/afl-compiler-rt.o
         mkdir seeds; printf 0 > seeds/first",
    )?;
    project.run(
        "export HWASAN_OPTIONS=abort_on_error=1 TSAN_OPTIONS=halt_on_error=1:abort_on_error=1
         AFL_BENCH_UNTIL_CRASH=1 AFL_NO_AFFINITY=1 AFL_NO_UI=1 AFL_SKIP_CPUFREQ=1 \
         AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1 afl-fuzz -s 1 -V 60 -t 5000 -i seeds -o out ./a.out",
    )?;
    project
        .capture("cat out/default/crashes/id* | ./a.out")?
        .expect_failure(project.bug_kind())
        .map(drop)
}
