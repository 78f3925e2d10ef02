//! Runs one build of a workload, and measures its time and peak memory.

use std::io::{Read, Seek};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use memmap2::{Advice, MmapMut};
use wait4::Wait4;

use crate::catalog::{Suite, Workload};

/// The number of runs whose median is a latency.
const LATENCY_RUNS: usize = 15;

pub struct Sample {
    pub seconds: f64,
    /// The peak proportional set size, which counts an aliased page once.
    pub bytes: f64,
    pub output: String,
}

/// `expected_bytes` is how much memory to warm first.
pub fn take_sample(
    workload: &Workload,
    executable: &Path,
    must_fail: bool,
    expected_bytes: f64,
) -> Result<Sample> {
    if workload.suite == Suite::Latency {
        return measure_latency(executable, must_fail);
    }
    warm_memory(expected_bytes as usize)?;

    let directory = tempfile::tempdir()?;
    let (mut stdout, mut stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    let mut command = Command::new(executable);
    command.args(&workload.arguments).current_dir(&directory);
    let child = command.stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).spawn()?;
    let (running, ended) = mpsc::channel();
    let process = child.id();
    let watcher = std::thread::spawn(move || watch_peak_memory(process, ended));
    let usage = child.wait4()?;
    drop(running);
    let bytes = watcher.join().expect("the watcher does not panic");

    let [output, errors] = [&mut stdout, &mut stderr].map(|file| {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes))?;
        anyhow::Ok(String::from_utf8_lossy(&bytes).into_owned())
    });
    ensure!(usage.status.success(), "{}\n{}", usage.status, errors?);
    let seconds = (usage.rusage.utime + usage.rusage.stime).as_secs_f64();
    Ok(Sample { seconds, bytes, output: output? })
}

/// In a virtual machine, a page that the host must supply costs ten times one that it has. The
/// kernel takes small and huge pages from different lists, so this touches and frees both kinds.
fn warm_memory(bytes: usize) -> Result<()> {
    let mut mappings = Vec::new();
    for kind in [Advice::HugePage, Advice::NoHugePage] {
        let mut mapping = MmapMut::map_anon(bytes)?;
        // A kernel without huge pages refuses, and has only the one list.
        let _ = mapping.advise(kind);
        mapping.fill(1);
        mappings.push(mapping);
    }
    Ok(())
}

/// Elapsed time, since stock's reports wait for a symbolizer in another process.
fn measure_latency(executable: &Path, must_fail: bool) -> Result<Sample> {
    let mut times = Vec::new();
    for _ in 0..LATENCY_RUNS {
        let start = Instant::now();
        let status = Command::new(executable).stderr(Stdio::null()).status()?;
        times.push(start.elapsed());
        ensure!(status.success() != must_fail, "unexpected {status}");
    }
    times.sort();
    Ok(Sample { seconds: times[LATENCY_RUNS / 2].as_secs_f64(), bytes: 0.0, output: String::new() })
}

fn watch_peak_memory(process: u32, ended: Receiver<()>) -> f64 {
    let mut peak = 0.0f64;
    let mut pause = Duration::from_millis(5);
    while ended.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
        let start = Instant::now();
        peak = peak.max(read_pss(process).unwrap_or(0.0));
        // Reading it delays the program's page faults, so do it for a small share of the time.
        pause = Duration::from_millis(10).max(start.elapsed() * 10);
    }
    peak
}

fn read_pss(process: u32) -> Option<f64> {
    let totals = std::fs::read_to_string(format!("/proc/{process}/smaps_rollup")).ok()?;
    let kibibytes = totals.lines().find_map(|line| line.strip_prefix("Pss:"))?;
    Some(kibibytes.split_whitespace().next()?.parse::<f64>().ok()? * 1024.0)
}
