//! Instrumented shared libraries.

use anyhow::Result;

use crate::{ADDRESS_ONLY, ALL_MODES, Project, tests};

tests! {
    linked_library: ALL_MODES,
    loaded_library: ALL_MODES,
    python_host: ALL_MODES,
    leak_check_covers_library_and_skips_host: ADDRESS_ONLY,
    host_without_a_runtime: ADDRESS_ONLY,
    instrumented_child_of_a_host: ALL_MODES,
}

const LIBRARY: &str = "-shared -fPIC -Wl,--no-undefined bug.c -o libbug.so";

fn linked_library(project: &Project) -> Result<()> {
    for flags in ["$FLAGS -fuse-ld=bfd", "$FLAGS -fuse-ld=lld", "$FLAGS,undefined"] {
        project.compile(&format!(
            "prustsan-cc {flags} {LIBRARY}
             prustsan-cc {flags} main.c ./libbug.so"
        ))?;
        project.expect_bug_found("./a.out")?;
    }
    Ok(())
}

fn loaded_library(project: &Project) -> Result<()> {
    project.compile(&format!("prustsan-cc $FLAGS {LIBRARY}; prustsan-cc $FLAGS host.c"))?;
    project.expect_bug_found("./a.out")
}

fn python_host(project: &Project) -> Result<()> {
    for flags in ["$FLAGS", "$FLAGS,undefined"] {
        project.compile(&format!("prustsan-cc {flags} {LIBRARY}"))?;
        project.expect_bug_found("prustsan run --mode $MODE -- /usr/bin/python3 host.py")?;
    }
    Ok(())
}

fn leak_check_covers_library_and_skips_host(project: &Project) -> Result<()> {
    project.compile(&format!("prustsan-cc $FLAGS {LIBRARY}; clang -DLEAKY host.c"))?;
    project.expect_bug_found("prustsan run ./a.out")?;
    let leaked = project.capture("prustsan run -- /usr/bin/python3 host.py leak")?;
    leaked
        .expect_failure("LeakSanitizer")?
        .expect_stderr(["leak_block", "in 1 allocation"])
        .map(drop)
}

fn host_without_a_runtime(project: &Project) -> Result<()> {
    project.compile(&format!("prustsan-cc $FLAGS {LIBRARY}; clang host.c"))?;
    project.capture("./a.out")?.expect_failure("prustsan run").map(drop)
}

fn instrumented_child_of_a_host(project: &Project) -> Result<()> {
    project.compile("prustsan-cc $FLAGS main.c bug.c")?;
    project.expect_bug_found("prustsan run --mode address -- env ./a.out")
}
