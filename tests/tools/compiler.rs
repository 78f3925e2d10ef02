//! Command lines that builds give a compiler.

use anyhow::{Result, ensure};
use prustsan_abi::Mode;

use crate::{ADDRESS_ONLY, ALL_MODES, Project, tests};

tests! {
    output_without_mode_equals_clang: ADDRESS_ONLY,
    bare_plugin: ALL_MODES,
    configuration_file: ALL_MODES,
    response_files: ADDRESS_ONLY,
    precompiled_header: ALL_MODES,
    no_phase_warns: ALL_MODES,
    assembly_sources: ALL_MODES,
    partial_link: ALL_MODES,
    linkers: ALL_MODES,
    archive_overrides_libc_but_not_malloc: ALL_MODES,
    link_time_optimization: ALL_MODES,
    cxx_libraries: ALL_MODES,
    source_coverage: ADDRESS_ONLY,
    sanitizer_statistics: ALL_MODES,
    leak_sanitizer_alone: ADDRESS_ONLY,
    other_sanitizers_use_plain_clang: ADDRESS_ONLY,
    stock_object_gets_rebuild_message: &[Mode::Address, Mode::Hwaddress],
    clang_in_another_prefix: ADDRESS_ONLY,
    undefined_behavior: ALL_MODES,
    undefined_behavior_in_cxx: ALL_MODES,
    invalid_commands_get_one_line_errors: ADDRESS_ONLY,
}

fn output_without_mode_equals_clang(project: &Project) -> Result<()> {
    project.compile(
        "clang -O2 main.c bug.c -o plain
         prustsan-cc -O2 main.c bug.c -o wrapped
         cmp plain wrapped
         prustsan-cc -fsanitize=undefined main.c bug.c",
    )
}

fn bare_plugin(project: &Project) -> Result<()> {
    let option = match prustsan_tests::llvm::get_major_version() {
        19 => "-fplugin=$(prustsan plugin-path) -mllvm -prustsan-mode=$MODE",
        _ => "-mllvm -prustsan-mode=$MODE",
    };
    let flags =
        format!("-fsanitize={}", project.mode.sanitizers().replace(',', " -Xclang -fsanitize="));
    for choice in [flags.as_str(), option] {
        project.compile(&format!(
            "clang -g -fpass-plugin=$(prustsan plugin-path) {choice} main.c bug.c \
                 $(prustsan link-flags $MODE)"
        ))?;
        project.expect_bug_found("./a.out")?;
    }
    Ok(())
}

fn configuration_file(project: &Project) -> Result<()> {
    project.compile(
        r#"config="--config=$(prustsan config-path $MODE)"
           clang "$config" -g -Werror -c main.c bug.c
           clang "$config" -Werror main.o bug.o"#,
    )?;
    project.expect_bug_found("./a.out")
}

fn response_files(project: &Project) -> Result<()> {
    project.compile(
        r#"printf '\357\273\277"-fsanitize=%s"\r\n-g\r\n' $MODE > 'inner flags'
           echo 'main.c -DCOLOUR=#fff "@inner flags" bug.c' > outer
           prustsan-cc --config="./inner flags" -S -o- bug.c | grep -q __prustsan_start
           prustsan-cc @outer
           grep -q __prustsan_start a.out"#,
    )?;
    project.expect_bug_found("./a.out")
}

fn precompiled_header(project: &Project) -> Result<()> {
    project.compile(
        "prustsan-cc $FLAGS -x c-header bug.h -o bug.pch
         prustsan-cc $FLAGS -include-pch bug.pch main.c bug.c",
    )?;
    project.expect_bug_found("./a.out")
}

fn no_phase_warns(project: &Project) -> Result<()> {
    project.compile(
        r#"for phase in -E -M -fsyntax-only -S '-S -emit-llvm' --version; do
               prustsan-cc $FLAGS -Wall -Werror $phase bug.c
           done
           printf '#if !__has_feature(%s_sanitizer)\n#error\n#endif\n' $(echo $MODE | tr , ' ') |
               prustsan-cc $FLAGS -E -
           prustsan-cc $FLAGS -Werror -gdwarf-4 -save-temps -c main.c bug.c
           prustsan-cc $FLAGS -Werror main.o bug.o"#,
    )?;
    project.expect_bug_found("./a.out")
}

fn assembly_sources(project: &Project) -> Result<()> {
    project.compile(
        "prustsan-cc $FLAGS -Werror -mllvm -prustsan-widen-atomics=32 main.c bug.c answer.S",
    )?;
    project.expect_bug_found("./a.out")
}

fn partial_link(project: &Project) -> Result<()> {
    project.compile(
        "prustsan-cc $FLAGS -r main.c bug.c -o both.o
         prustsan-cc $FLAGS both.o",
    )?;
    project.expect_bug_found("./a.out")
}

fn linkers(project: &Project) -> Result<()> {
    for linker in ["bfd", "lld"] {
        for form in ["-no-pie", "-pie -Wl,--gc-sections,--fatal-warnings,-z,now", "-shared-libsan"]
        {
            project
                .compile(&format!("prustsan-cc $FLAGS -fuse-ld={linker} {form} main.c bug.c"))?;
            project.expect_bug_found("./a.out")?;
        }
    }
    Ok(())
}

fn archive_overrides_libc_but_not_malloc(project: &Project) -> Result<()> {
    project.compile(
        "prustsan-cc $FLAGS -c own.c
         prustsan-cc $FLAGS -DHEAP -c own.c -o heap.o
         ar rcs libown.a own.o heap.o
         prustsan-cc $FLAGS -DCALLER -c own.c -o caller.o",
    )?;
    for form in ["libown.a", "-L. -lown -lc", "-fuse-ld=lld -Wl,--gc-sections,libown.a"] {
        project.compile(&format!("prustsan-cc $FLAGS caller.o main.c bug.c {form}"))?;
        project.expect_bug_found("./a.out")?;
    }
    Ok(())
}

fn link_time_optimization(project: &Project) -> Result<()> {
    let fat = "-flto -ffat-lto-objects";
    for (compile, link) in [("-flto", "-flto"), ("-flto=thin", "-flto=thin"), (fat, fat), (fat, "")]
    {
        project.compile(&format!(
            "prustsan-cc $FLAGS -O2 {compile} -c main.c bug.c
             prustsan-cc $FLAGS -O2 {link} -fuse-ld=lld main.o bug.o"
        ))?;
        project.expect_bug_found("./a.out")?;
    }
    Ok(())
}

fn cxx_libraries(project: &Project) -> Result<()> {
    project.compile("prustsan-cc $FLAGS -c bug.c")?;
    for library in ["libstdc++", "libc++"] {
        project.compile(&format!("prustsan-c++ $FLAGS -stdlib={library} -c main.cpp"))?;
        for form in ["", "-static-libstdc++ -static-libgcc"] {
            project
                .compile(&format!("prustsan-c++ $FLAGS -stdlib={library} {form} main.o bug.o"))?;
            project.expect_bug_found("./a.out")?;
        }
    }
    Ok(())
}

fn source_coverage(project: &Project) -> Result<()> {
    project
        .compile("prustsan-cc $FLAGS -fprofile-instr-generate -fcoverage-mapping main.c bug.c")?;
    project.expect_bug_found("./a.out")?;
    project.compile("./a.out; test -s default.profraw")
}

fn sanitizer_statistics(project: &Project) -> Result<()> {
    for flags in ["$FLAGS", "$FLAGS,undefined"] {
        project.compile(&format!("prustsan-cc {flags} -fsanitize-stats main.c bug.c"))?;
        project.expect_bug_found("./a.out")?;
    }
    Ok(())
}

fn leak_sanitizer_alone(project: &Project) -> Result<()> {
    project.compile(
        "clang -O2 -fsanitize=leak -c bug.c -o plain.o
         prustsan-cc -O2 -fsanitize=leak -c bug.c -o wrapped.o
         cmp plain.o wrapped.o
         prustsan-cc -g -fsanitize=leak -shared -fPIC bug.c -o libbug.so
         prustsan-cc -g -fsanitize=leak leaks.c ./libbug.so -lm
         prustsan-cc -g -fsanitize=leak,undefined leaks.c bug.c -o with-ubsan
         clang -g leaks.c bug.c $(prustsan link-flags leak) -o by-flags
         ASAN_OPTIONS=help=1 ./a.out
         LSAN_OPTIONS=detect_leaks=0 ./a.out leak",
    )?;
    for program in ["a.out", "with-ubsan", "by-flags"] {
        let outcome = project.capture(&format!("./{program} leak"))?;
        ensure!(outcome.status.code() == Some(23), "expected status 23\n{outcome}");
        outcome.expect_stderr(["leak_block", "SUMMARY: LeakSanitizer: 24 byte(s) leaked"])?;
    }
    let script =
        "./a.out leak 2>leak.log || ./a.out crash now 2>crash.log || prustsan report *.log";
    let outcome =
        project.run(&format!("{script} >&2"))?.expect_stderr(["LeakSanitizer: direct-leak"])?;
    outcome.expect_stderr(["LeakSanitizer: SEGV"]).map(drop)
}

fn other_sanitizers_use_plain_clang(project: &Project) -> Result<()> {
    project.compile(
        "clang -fsanitize=memory main.c bug.c -o plain
         prustsan-cc -fsanitize=memory main.c bug.c -o wrapped
         cmp plain wrapped",
    )
}

fn stock_object_gets_rebuild_message(project: &Project) -> Result<()> {
    project.compile("clang $FLAGS -c bug.c; ar rcs libbug.a bug.o")?;
    for (input, name) in [("bug.o", "bug.o"), ("-L. -lbug", "./libbug.a")] {
        let outcome = project.capture(&format!("prustsan-cc $FLAGS main.c {input}"))?;
        outcome.expect_failure(&format!("{name} was built with"))?.expect_stderr(["rebuild it"])?;
    }
    Ok(())
}

/// The copy's resource directory has a header that the linked clang's lacks.
fn clang_in_another_prefix(project: &Project) -> Result<()> {
    project.compile(
        r#"cp -RLs "$(realpath "$(clang -print-resource-dir)")" resources
           : > resources/include/marker.h
           version=$(clang -dumpversion | cut -d. -f1)
           mv resources "$version"
           printf '%s\n' '#!/bin/sh' > other-clang \
               "[ \$1 = -print-resource-dir ] && echo $PWD/$version || exec clang \"\$@\""
           chmod +x other-clang
           export PRUSTSAN_CLANG=./other-clang XDG_CACHE_HOME="$PWD/cache"
           prustsan-cc $FLAGS,undefined -include marker.h main.c bug.c
           prustsan config-path address | grep -q /cache/"#,
    )?;
    project.expect_bug_found("./a.out")
}

fn undefined_behavior(project: &Project) -> Result<()> {
    project.compile("prustsan-cc $FLAGS,undefined main.c bug.c")?;
    project.expect_bug_found("./a.out")?;
    project
        .run("./a.out signed overflow")?
        .expect_stderr(["main.c:", "signed integer overflow"])?;
    let halted = project.capture("UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 ./a.out a b")?;
    halted
        .expect_failure("signed integer overflow")?
        .expect_stderr(["#0 ", "main ", "main.c:7"])
        .map(drop)
}

fn undefined_behavior_in_cxx(project: &Project) -> Result<()> {
    project.compile(
        "prustsan-cc $FLAGS -c bug.c
         prustsan-c++ $FLAGS,undefined,vptr main.cpp bug.o",
    )?;
    project.expect_bug_found("./a.out")?;
    project.run("./a.out bad cast")?.expect_stderr(["runtime error: downcast of address"]).map(drop)
}

fn invalid_commands_get_one_line_errors(project: &Project) -> Result<()> {
    for (command, message) in [
        ("prustsan-cc $FLAGS -static main.c", "-static cannot be used with -fsanitize=address"),
        ("PRUSTSAN_CLANG=absent prustsan-cc main.c", "PRUSTSAN_CLANG=absent: no such program"),
        ("PRUSTSAN_CLANG=true prustsan-cc main.c", "true is not clang"),
        ("PRUSTSAN_CLANG=prustsan-cc prustsan-cc main.c", "prustsan's wrapper, not clang"),
        (
            "printf '#!/bin/sh\\necho /usr/lib/clang/14.0.6' > old; chmod +x old
             PRUSTSAN_CLANG=./old prustsan-cc main.c",
            "./old is clang 14, but this installation is for clang ",
        ),
        ("prustsan-cc $FLAGS,hwaddress main.c", "address and hwaddress need separate builds"),
        ("prustsan link-flags adress", "`adress` names no mode"),
        ("prustsan run -- ./absent", "cannot run ./absent"),
    ] {
        let outcome = project.capture(command)?.expect_failure(message)?;
        ensure!(outcome.stderr.lines().count() == 1, "expected one line\n{outcome}");
    }
    Ok(())
}
