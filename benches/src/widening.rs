//! Times an atomic on one byte, as this machine's own instruction and widened.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};

pub const NAME: &str = "counter";

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/programs/counter.c");
const UPDATES: u32 = 20_000_001;

pub fn print_table(commands: &Path, runs: u32) -> Result<()> {
    let directory = tempfile::tempdir()?;
    let builds = [("native", &[][..]), ("widened", &["-mllvm", "-prustsan-widen-atomics=32"])];
    for (name, flags) in builds {
        let mut compiler = Command::new(commands.join("prustsan-cc"));
        compiler.args(["-O2", "-pthread", SOURCE]).args(flags);
        ensure!(
            compiler.arg("-o").arg(directory.path().join(name)).status()?.success(),
            "no {name}"
        );
    }

    println!("### widening: a one-byte counter\n");
    println!("| Operation | Threads | Native ns | Widened ns | Ratio |\n|---|--:|--:|--:|--:|");
    for (operation, threads) in [("add", 1), ("add", 2), ("or", 1), ("or", 2)] {
        // Not the best run, which is the one whose threads happened to overlap least.
        let mut totals = [0.0; 2];
        let mut outputs = Vec::new();
        for _ in 0..runs {
            for ((name, _), total) in builds.iter().zip(&mut totals) {
                let mut program = Command::new(directory.path().join(name));
                program.arg(operation).args([threads, UPDATES].map(|number| number.to_string()));
                // Elapsed time, since waiting for the cache line is the cost in question.
                let start = Instant::now();
                let output = program.output()?;
                *total += start.elapsed().as_secs_f64();
                ensure!(output.status.success(), "the {name} counter failed");
                outputs.push(output.stdout);
            }
        }
        ensure!(outputs.windows(2).all(|pair| pair[0] == pair[1]), "the counters disagree");
        let updates = f64::from(runs) * f64::from(threads * UPDATES);
        let [native, widened] = totals.map(|seconds| seconds * 1e9 / updates);
        let ratio = widened / native;
        println!("| {operation} | {threads} | {native:.1} | {widened:.1} | **{ratio:.2}** |");
    }
    println!();
    Ok(())
}
