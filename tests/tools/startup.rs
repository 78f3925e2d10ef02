//! What the runtime's start-up must preserve: libraries' symbols, arguments and exit codes.

use anyhow::{Result, ensure};

use crate::{ADDRESS_ONLY, ALL_MODES, Project, tests};

tests! {
    library_keeps_intercepted_names: ALL_MODES,
    program_uses_library_variables: ALL_MODES,
    reexec_keeps_arguments: ALL_MODES,
    leak_exit_code_applies_to_leaks_alone: ADDRESS_ONLY,
}

/// The program is linked against a version of the library without the variables.
fn library_keeps_intercepted_names(project: &Project) -> Result<()> {
    project.compile(
        "clang -DLIBRARY -Dshutdown=a -Dsigset=b -shared -fPIC interposed.c -o libinterposed.so
         prustsan-cc $FLAGS interposed.c ./libinterposed.so",
    )?;
    for compiler in [
        "prustsan-cc $FLAGS",
        "clang -Wl,--hash-style=sysv,-z,now -ftls-model=initial-exec",
        "clang -fuse-ld=lld -Wl,-z,rodynamic",
    ] {
        project.compile(&format!(
            "{compiler} -DLIBRARY -shared -fPIC interposed.c -o libinterposed.so"
        ))?;
        project.capture("./a.out")?.expect_clean()?;
    }
    Ok(())
}

fn program_uses_library_variables(project: &Project) -> Result<()> {
    project.compile(
        "prustsan-cc $FLAGS -DLIBRARY -Dsigset=b -shared -fPIC interposed.c -o libinterposed.so",
    )?;
    for library in ["./libinterposed.so", "-fuse-ld=lld -L . -linterposed -Wl,-rpath,."] {
        project.compile(&format!("prustsan-cc $FLAGS -DUSES_VARIABLES interposed.c {library}"))?;
        project.capture("./a.out")?.expect_clean()?;
    }
    Ok(())
}

/// An unlimited stack moves the libraries to where thread mode's shadow belongs.
fn reexec_keeps_arguments(project: &Project) -> Result<()> {
    project
        .compile("prustsan-cc $FLAGS arguments.c; echo '#!./a.out -x' > script; chmod +x script")?;
    for (command, expected) in [
        ("./a.out ./a.out", "./a.out\n./a.out\n"),
        ("./script one ''", "./a.out\n-x\n./script\none\n\n"),
        ("/lib64/ld-linux-x86-64.so.2 --argv0 name ./a.out one", "name\none\n"),
    ] {
        let outcome = project.run(&format!("ulimit -s \"$(ulimit -H -s)\"; {command}"))?;
        ensure!(outcome.stdout == expected, "expected {expected:?}\n{outcome}");
    }
    Ok(())
}

fn leak_exit_code_applies_to_leaks_alone(project: &Project) -> Result<()> {
    project.compile("prustsan-cc $FLAGS main.c bug.c")?;
    project.expect_bug_found("LSAN_OPTIONS=exitcode=0 ./a.out")?;
    project.compile(
        "prustsan-cc $FLAGS -shared -fPIC bug.c -o libbug.so; prustsan-cc $FLAGS -DLEAKY host.c",
    )?;
    project.run("LSAN_OPTIONS=exitcode=0 ./a.out")?.expect_stderr(["LeakSanitizer"]).map(drop)
}
