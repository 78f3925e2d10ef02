//! Atomic widening, run on this machine and under QEMU, and compiled for targets that cannot run.

mod operations;

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use operations::{Operations, Types};
use prustsan_tests::{Outcome, create_command, get_bin_directory, get_workspace_root, llvm};
use tempfile::TempDir;

struct Target {
    triple: &'static str,
    /// For clang. Each runnable target gets instructions that convert `half`.
    flags: &'static [&'static str],
    types: Types,
}

const fn create_target(
    triple: &'static str,
    flags: &'static [&'static str],
    pointer_size: u32,
) -> Target {
    Target { triple, flags, types: Types { floats: true, pointer_size } }
}

/// One target's objects for one width, in a scratch directory.
struct Build<'a> {
    target: &'a Target,
    bits: u32,
    operations: Operations,
    directory: TempDir,
}

impl<'a> Build<'a> {
    fn new(target: &'a Target, bits: u32) -> Result<Build<'a>> {
        let operations = Operations::new(bits / 8, target.types, llvm::get_major_version());
        Ok(Build { target, bits, operations, directory: tempfile::tempdir()? })
    }

    fn run(&self, command: &mut Command) -> Result<Outcome> {
        Outcome::capture(command.current_dir(&self.directory))?.expect_success()
    }

    fn create_clang_command(&self) -> Command {
        let mut clang = llvm::create_tool_command("clang");
        clang.arg(format!("--target={}", self.target.triple)).args(self.target.flags);
        clang.args(["-O2", "-Wno-override-module"]);
        clang
    }

    /// Runs passes on some IR, and returns the result, which is also in the file `name`.
    fn transform(&self, name: &str, source: &str, passes: &str) -> Result<String> {
        let path = self.directory.path().join(name);
        std::fs::write(self.directory.path().join("source.ll"), source)?;
        let mut opt = llvm::create_opt_command();
        opt.args(["-mtriple", self.target.triple, "-passes", passes]);
        opt.args(self.target.flags.iter().filter(|flag| flag.starts_with("-mcpu=")));
        self.run(opt.args(["-S", "source.ll", "-o"]).arg(&path))?;
        Ok(std::fs::read_to_string(path)?)
    }

    /// Writes `widened.ll`, in which every atomic is a word.
    fn widen(&self) -> Result<()> {
        let pass = format!("prustsan-widen-atomics<min-bits={}>", self.bits);
        let widened =
            self.transform("widened.ll", &self.operations.format_functions("widened"), &pass)?;
        let is_atomic = |line: &&str| line.contains("= atomicrmw") || line.contains("= cmpxchg");
        let is_counter = |line: &&str| line.contains("@prustsan_failed_atomics");
        for line in widened.lines().filter(|line| is_atomic(line) && !is_counter(line)) {
            ensure!(line.contains(&format!(", i{} ", self.bits)), "left narrow: {line}");
        }
        Ok(())
    }
}

/// Compares each widened operation, optimised again, with LLVM's plain form of it.
fn compare_with_plain_operations(target: &Target, emulator: &[&str], widths: &[u32]) -> Result<()> {
    for &bits in widths {
        let build = Build::new(target, bits)?;
        build.widen()?;
        build.transform("table.ll", &build.operations.format_table(), "lower-atomic")?;
        let mut clang = build.create_clang_command();
        clang.args(["-ffreestanding", "-nostdlib", "-static", "-fuse-ld=lld", "-o", "compare"]);
        build.run(clang.args(["widened.ll", "table.ll"]).arg(get_source_path("compare.c")))?;
        let outcome =
            build.run(create_command(emulator[0]).args(&emulator[1..]).arg("./compare"))?;
        ensure!(outcome.stdout == ".".repeat(build.operations.count()), "{outcome}");
    }
    Ok(())
}

/// Returns the assembly of every widened operation.
fn compile_to_assembly(target: &Target, bits: u32) -> Result<String> {
    let build = Build::new(target, bits)?;
    build.widen()?;
    Ok(build.run(build.create_clang_command().args(["-S", "widened.ll", "-o", "-"]))?.stdout)
}

fn get_source_path(name: &str) -> PathBuf {
    get_workspace_root().join("tests/widen").join(name)
}

fn create_widening_command(bits: u32, directory: &TempDir) -> Command {
    let mut compiler = create_command(get_bin_directory().join("prustsan-cc"));
    compiler.arg("-mllvm").arg(format!("-prustsan-widen-atomics={bits}")).current_dir(directory);
    compiler.arg("-fverify-intermediate-code");
    compiler
}

#[test]
fn matches_plain_operations_on_x86_64() -> Result<()> {
    compare_with_plain_operations(
        &create_target("x86_64-linux-gnu", &["-mf16c"], 8),
        &["env"],
        &[32, 64],
    )
}

#[test]
fn matches_plain_operations_on_big_endian_aarch64() -> Result<()> {
    compare_with_plain_operations(
        &create_target("aarch64_be-linux-gnu", &[], 8),
        &["qemu-aarch64_be"],
        &[32, 64],
    )
}

#[test]
fn matches_plain_operations_on_big_endian_arm_with_narrow_pointers() -> Result<()> {
    let mut arm = create_target("armeb-linux-gnueabihf", &["-march=armv8-a", "-marm"], 4);
    // LLVM 19 cannot compute with bfloat here, atomically or not.
    arm.types.floats = llvm::get_major_version() > 19;
    compare_with_plain_operations(&arm, &["qemu-armeb", "-cpu", "max"], &[32, 64])
}

#[test]
fn matches_plain_operations_on_riscv64() -> Result<()> {
    let riscv = create_target("riscv64-linux-gnu", &["-march=rv64gc_zfh"], 8);
    compare_with_plain_operations(&riscv, &["qemu-riscv64", "-cpu", "rv64,Zfh=true"], &[32, 64])
}

#[test]
fn matches_plain_operations_on_riscv32() -> Result<()> {
    let riscv = create_target("riscv32-linux-gnu", &["-march=rv32gc_zfh"], 4);
    compare_with_plain_operations(&riscv, &["qemu-riscv32", "-cpu", "rv32,Zfh=true"], &[32])
}

#[test]
fn compiles_for_bpf_and_fetches_each_result() -> Result<()> {
    let types = Types { floats: false, pointer_size: 8 };
    for triple in ["bpfel", "bpfeb"] {
        // Versions 1 and 2 have no 32-bit compare-exchange.
        for (flags, bits) in [(&["-mcpu=v3"], 32), (&["-mcpu=v4"], 32), (&["-mcpu=v1"], 64)] {
            let assembly = compile_to_assembly(&Target { triple, flags, types }, bits)?;
            ensure!(assembly.contains("atomic_fetch_or") && assembly.contains("cmpxchg"));
            // Only a retry loop's failure counter is updated without a result.
            let (loops, others): (Vec<_>, Vec<_>) =
                assembly.split("Begin function").partition(|code| code.contains("may_goto"));
            ensure!(!loops.is_empty() && loops.iter().all(|code| code.contains("failed_atomics")));
            ensure!(!others.concat().contains("lock "), "{triple} {flags:?} drops a result");
        }
    }
    Ok(())
}

#[test]
fn retry_loops_load_and_run_on_bpf() -> Result<()> {
    const SKIP_STATUS: i32 = 77;
    let directory = tempfile::tempdir()?;
    let mut clang = llvm::create_tool_command("clang");
    clang.arg(get_source_path("bpf-loader.c")).args(["-lbpf", "-pthread"]).current_dir(&directory);
    Outcome::capture(&mut clang)?.expect_clean()?;
    for (bits, cpu) in [(32, "-mcpu=v3"), (64, "-mcpu=v4")] {
        let mut compiler = create_widening_command(bits, &directory);
        compiler
            .args(["--target=bpf", "-O2", "-g", cpu, "-c"])
            .arg(get_source_path("bpf-program.c"));
        Outcome::capture(&mut compiler)?.expect_clean()?;
        let mut loader = create_command(directory.path().join("a.out"));
        let outcome = Outcome::capture(loader.arg(directory.path().join("bpf-program.o")))?;
        if outcome.status.code() == Some(SKIP_STATUS) {
            // `eprint!` would be captured, and shown only after a failure.
            return Ok(write!(std::io::stderr(), "skipped: {}", outcome.stderr)?);
        }
        outcome.expect_success()?;
    }
    Ok(())
}

#[test]
fn compiles_for_nvptx() -> Result<()> {
    for bits in [32, 64] {
        let assembly =
            compile_to_assembly(&create_target("nvptx64-nvidia-cuda", &["-march=sm_52"], 8), bits)?;
        ensure!(assembly.contains(&format!("cas.b{bits}")) && !assembly.contains("cas.b16"));
    }
    Ok(())
}

#[test]
fn preserves_adjacent_fields_under_contention() -> Result<()> {
    let directory = tempfile::tempdir()?;
    for (bits, level) in [(32, "-O0"), (32, "-O2"), (64, "-O2")] {
        let mut compiler = create_widening_command(bits, &directory);
        Outcome::capture(compiler.args([level, "-pthread"]).arg(get_source_path("contended.c")))?
            .expect_clean()?;
        Outcome::capture(&mut create_command(directory.path().join("a.out")))?.expect_clean()?;
    }
    Ok(())
}

#[test]
fn single_byte_objects_survive_lto() -> Result<()> {
    let directory = tempfile::tempdir()?;
    for (bits, lto) in [(32, "-flto=full"), (64, "-flto=full"), (32, "-flto=thin")] {
        let compile = |arguments: &[&str]| {
            let mut compiler = create_widening_command(bits, &directory);
            Outcome::capture(
                compiler.args(["-O2", lto]).args(arguments).arg(get_source_path("lone.c")),
            )?
            .expect_clean()
        };
        compile(&["-c", "-DCALLEE", "-o", "callee.o"])?;
        compile(&["-fuse-ld=lld", "callee.o"])?;
        Outcome::capture(&mut create_command(directory.path().join("a.out")))?.expect_clean()?;
    }
    Ok(())
}
