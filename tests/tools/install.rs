//! Installation, and the `prustsan` command itself.

use anyhow::{Result, ensure};
use prustsan_tests::{Outcome, get_workspace_root};

use crate::{ADDRESS_ONLY, Project, tests};

tests! {
    cargo_install: ADDRESS_ONLY,
    tarball_and_debian_package: ADDRESS_ONLY,
    doctor_says_how_to_fix_failures: ADDRESS_ONLY,
    help_and_version: ADDRESS_ONLY,
}

fn check_installation(project: &Project, bin: &str) -> Result<()> {
    let setup = format!(r#"export PATH="$PWD/{bin}:/usr/bin:/bin" XDG_CACHE_HOME="$PWD/cache""#);
    project.compile(&format!(
        r#"{setup}
           prustsan doctor
           prustsan-llvm-ar --version | grep -q LLVM
           prustsan plugin-path | grep -qF "$PWD"
           prustsan-cc $FLAGS -shared -fPIC bug.c -o libbug.so
           prustsan-c++ $FLAGS main.cpp ./libbug.so"#
    ))?;
    project.expect_bug_found("./a.out")?;
    project.expect_bug_found(&format!("{setup}; prustsan run python3 host.py"))
}

fn cargo_install(project: &Project) -> Result<()> {
    // This may build everything, so it has no timeout.
    let mut cargo = std::process::Command::new(env!("CARGO"));
    cargo.args(["install", "--locked", "--path", "cli", "--root"]).arg(project.path().join("root"));
    Outcome::capture(cargo.current_dir(get_workspace_root()).env_remove("PRUSTSAN_COMMANDS_ONLY"))?
        .expect_success()?;
    check_installation(project, "root/bin")
}

fn tarball_and_debian_package(project: &Project) -> Result<()> {
    project.run(
        r#"make -C "$SOURCE" -o all dist DIST="$PWD"
           tar -xf prustsan-*.tar.gz
           mv prustsan-*-linux 'my tools'
           dpkg-deb --field prustsan_*.deb Depends | grep clang
           dpkg-deb --extract prustsan_*.deb root
           grep -q 'Permission is hereby granted' root/usr/share/doc/prustsan/copyright
           grep -q 'LLVM Exceptions to the Apache' root/usr/share/doc/prustsan/copyright"#,
    )?;
    check_installation(project, "my tools/bin")?;
    check_installation(project, "root/usr/bin")
}

fn doctor_says_how_to_fix_failures(project: &Project) -> Result<()> {
    project.run(r#"make -C "$SOURCE" -o all install PREFIX="$PWD""#)?;
    for (breakage, failure, advice) in [
        ("ulimit -v 4000000", "FAILED  address", "`ulimit -v` must be unlimited"),
        ("rm lib/prustsan/runtime/thread.o", "FAILED  thread", "Install prustsan again"),
        (": > lib/prustsan/libprustsan.so", "FAILED  plugin", "Install prustsan again"),
        ("export PRUSTSAN_CLANG=absent", "FAILED  clang", "Install clang-"),
    ] {
        let outcome = project.capture(&format!("{breakage}; bin/prustsan doctor >&2"))?;
        outcome.expect_failure(failure)?.expect_stderr([advice])?;
    }
    Ok(())
}

fn help_and_version(project: &Project) -> Result<()> {
    for (command, text) in [
        ("prustsan --version", concat!("prustsan ", env!("CARGO_PKG_VERSION"))),
        ("prustsan --help", "link-flags"),
        ("prustsan run --help", "--mode"),
        ("prustsan check --help", "--update-baseline"),
        ("prustsan-cc --version", "clang version"),
        ("prustsan-c++ --help", "-fsanitize="),
    ] {
        let outcome = project.run(command)?;
        ensure!(outcome.stdout.contains(text), "expected `{text}`\n{outcome}");
    }
    Ok(())
}
