//! UBSan as part of the same run: its options, its logs and its exit status.

use anyhow::{Result, ensure};

use crate::{ADDRESS_ONLY, ALL_MODES, Project, tests};

tests! {
    ubsan_shares_common_options: ALL_MODES,
    ubsan_keeps_its_own_options: ADDRESS_ONLY,
    ubsan_text_equals_stock: ADDRESS_ONLY,
    ubsan_reports_fold_across_formats: ALL_MODES,
    ubsan_in_library_reaches_log_of_host: ADDRESS_ONLY,
}

/// Makes `$OPTIONS` the name of the mode's own variable.
const SETUP: &str = "case $MODE in address*) OPTIONS=ASAN_OPTIONS;; thread) OPTIONS=TSAN_OPTIONS;; \
                     *) OPTIONS=HWASAN_OPTIONS;; esac";

fn ubsan_shares_common_options(project: &Project) -> Result<()> {
    project.compile("prustsan-cc $FLAGS,undefined -fno-sanitize-recover=undefined main.c bug.c")?;
    project.compile(&format!(
        r#"{SETUP}
           expect_status() {{ expected=$1; shift; status=0; env "$@" || status=$?; test $status = $expected; }}
           expect_status 42 $OPTIONS=log_path=own:exitcode=42 ./a.out a b
           grep -q 'runtime error' own.*
           expect_status 43 $OPTIONS=log_path=both:exitcode=42 UBSAN_OPTIONS=log_path=both:exitcode=43 ./a.out a b
           grep -q 'runtime error' both.*
           expect_status 44 UBSAN_OPTIONS=log_path=other:exitcode=44 ./a.out bug
           grep -q bug.c:8 other.*
           expect_status 134 $OPTIONS=abort_on_error=1 ./a.out a b 2>/dev/null"#
    ))
}

fn ubsan_keeps_its_own_options(project: &Project) -> Result<()> {
    project.compile(
        r#"prustsan-cc $FLAGS,undefined main.c bug.c
           echo signed-integer-overflow:main.c > known
           UBSAN_OPTIONS=suppressions=known:coverage=0:silence_unsigned_overflow=1 ./a.out a b
           echo 'const char *__ubsan_default_suppressions(void) { return "signed-integer-overflow:*"; }' > hook.c
           prustsan-cc $FLAGS,undefined main.c bug.c hook.c -o hooked
           ./hooked a b"#,
    )?;
    project.run("ASAN_OPTIONS=halt_on_error=1 ./a.out a b")?.expect_stderr(["runtime error"])?;
    let outcome = project.capture("UBSAN_OPTIONS=halt_on_error=0 ./a.out bug")?;
    outcome.expect_failure("ABORTING").map(drop)
}

fn ubsan_text_equals_stock(project: &Project) -> Result<()> {
    project.compile(
        r#"prustsan-cc $FLAGS,undefined "$PWD/main.c" bug.c
           clang $FLAGS,undefined "$PWD/main.c" bug.c -o stock"#,
    )?;
    for options in ["", "print_summary=0", "symbolize_vs_style=1:strip_path_prefix=$PWD/"] {
        let run = |program| project.run(&format!("ASAN_OPTIONS={options} ./{program} a b"));
        let (actual, expected) = (run("a.out")?, run("stock")?);
        let (actual_words, expected_words) =
            (actual.stderr.split_whitespace(), expected.stderr.split_whitespace());
        ensure!(actual_words.eq(expected_words), "{actual}\nstock: {expected}");
    }
    Ok(())
}

fn ubsan_reports_fold_across_formats(project: &Project) -> Result<()> {
    project.compile("prustsan-cc $FLAGS,undefined main.c bug.c")?;
    let outcome = project.run(&format!(
        r#"{SETUP}
           for format in text json sarif; do
               env $OPTIONS=log_path=logs/$format:log_format=$format UBSAN_OPTIONS=print_stacktrace=1 ./a.out a b
           done
           grep -Eq '"fingerprint":"[0-9a-f]{{16}}"' logs/json.*
           python3 -m json.tool logs/sarif.* >/dev/null
           prustsan report logs"#
    ))?;
    let count = "3 x UndefinedBehaviorSanitizer: signed-integer-overflow";
    ensure!(outcome.stdout.contains(count) && outcome.stdout.contains("main.c:7"), "{outcome}");
    Ok(())
}

/// The library has no debug information, so the location is the one in UBSan's message.
fn ubsan_in_library_reaches_log_of_host(project: &Project) -> Result<()> {
    project.compile(
        r#"prustsan-cc -fsanitize=$MODE,undefined -shared -fPIC -Dmain=run_main main.c bug.c -o libmain.so
           echo 'int run_main(int, char **); int main(void) { return run_main(3, 0); }' > caller.c
           prustsan-cc $FLAGS caller.c ./libmain.so
           ASAN_OPTIONS=log_path=log:log_format=json:print_summary=0 ./a.out
           grep -q '"function":"run_main","file":"main.c","line":7' log.*"#,
    )
}
