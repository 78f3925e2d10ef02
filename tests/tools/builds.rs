//! Build systems.

use anyhow::{Result, ensure};
use prustsan_abi::Mode;

use crate::{ADDRESS_ONLY, ALL_MODES, Project, tests};

tests! {
    cmake: ALL_MODES,
    cmake_archives_lto_objects: ADDRESS_ONLY,
    dependency_scanner_finds_clang_headers: ADDRESS_ONLY,
    // The others are not among Debian 12's choices for `b_sanitize`.
    meson: &[Mode::Address, Mode::Thread],
    autoconf: ALL_MODES,
    ccache: ALL_MODES,
    cc_crate: ADDRESS_ONLY,
    ctest_memcheck: &[Mode::Address, Mode::Thread],
}

const CMAKE: &str = r#"CC=prustsan-cc CXX=prustsan-c++ CFLAGS="$FLAGS" CXXFLAGS="$FLAGS" \
                       cmake -G Ninja -B build"#;

fn cmake(project: &Project) -> Result<()> {
    project.run(&format!("{CMAKE} && cmake --build build"))?;
    project.expect_bug_found("build/app")
}

fn cmake_archives_lto_objects(project: &Project) -> Result<()> {
    project.run(&format!(
        "sed -i s/SHARED/STATIC/ CMakeLists.txt
         {CMAKE} -DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON
         cmake --build build"
    ))?;
    project.expect_bug_found("build/app")
}

/// CMake 3.28 and later run this command for each C++20 source.
fn dependency_scanner_finds_clang_headers(project: &Project) -> Result<()> {
    project.compile(
        r#"prustsan-clang-scan-deps -format=p1689 -- "$(command -v prustsan-c++)" $FLAGS \
               -std=c++20 -include sanitizer/asan_interface.h -x c++ main.cpp -c -o main.o > rules
           grep -q '"primary-output": "main.o"' rules"#,
    )
}

fn meson(project: &Project) -> Result<()> {
    let sanitizers = if project.mode == Mode::Address { "address,undefined" } else { "thread" };
    project.run(&format!(
        "CC=prustsan-cc meson setup -Db_sanitize={sanitizers} build
         meson compile -C build"
    ))?;
    project.expect_bug_found("build/app")
}

fn autoconf(project: &Project) -> Result<()> {
    let configured =
        project.run(r#"autoconf; ./configure CC=prustsan-cc CFLAGS="$FLAGS"; make"#)?;
    // The runtime must not make a function seem to exist.
    for expected in ["size of long... 8", "for strdup... yes", "for reallocf... no"] {
        ensure!(configured.stdout.contains(expected), "expected `{expected}`\n{configured}");
    }
    project.expect_bug_found("./app")
}

fn ccache(project: &Project) -> Result<()> {
    project.compile(
        r#"export CCACHE_DIR="$PWD/cache"
           ccache prustsan-cc $FLAGS -c bug.c
           rm bug.o
           ccache prustsan-cc $FLAGS -c bug.c
           ccache --print-stats | grep -q '_cache_hit.1$'
           ccache prustsan-cc $FLAGS main.c bug.o"#,
    )?;
    project.expect_bug_found("./a.out")
}

fn cc_crate(project: &Project) -> Result<()> {
    project.run(
        r#"cd crate; mv Cargo.toml.in Cargo.toml
           CC=prustsan-cc CFLAGS="$FLAGS" \
           RUSTFLAGS="-Clinker=prustsan-cc -Clink-arg=-fsanitize=$MODE -Cdefault-linker-libraries" \
           cargo build --target x86_64-unknown-linux-gnu --target-dir target"#,
    )?;
    project.expect_bug_found("crate/target/x86_64-unknown-linux-gnu/debug/app")
}

fn ctest_memcheck(project: &Project) -> Result<()> {
    let tool = if project.mode == Mode::Address { "Address" } else { "Thread" };
    project.run(&format!("{CMAKE} -DMEMORYCHECK_TYPE={tool}Sanitizer && cmake --build build"))?;
    let checked = project.capture("cd build && ctest -T memcheck")?;
    let summary = checked.stdout.split_once("Memory checking results:").unwrap_or_default().1;
    ensure!(summary.contains("heap-use-after-free - 1"), "expected one defect\n{checked}");
    Ok(())
}
