//! `make bench`: builds each program natively, with stock's sanitizers and with ours, checks that
//! all print the same, and compares them.

mod build;
mod catalog;
mod chart;
mod measure;
mod table;
mod widening;

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use prustsan_abi::Mode;
use rayon::prelude::*;

use crate::build::{Builder, Built, Variant};
use crate::catalog::{Suite, Workload};
use crate::measure::Sample;

/// The memory to warm for a sanitized run whose needs are not known yet.
const FIRST_GUESS_BYTES: f64 = 6e8;

/// Times real programs natively, under clang's sanitizers and under prustsan.
#[derive(Parser)]
struct Options {
    /// Only these rows; `tuned` and `held-out` stand for those groups
    names: Vec<String>,
    /// Only these modes
    #[arg(long, value_delimiter = ',', value_parser = parse_mode)]
    mode: Vec<Mode>,
    /// Only these tables
    #[arg(long, value_delimiter = ',')]
    suite: Vec<Suite>,
    /// Keep the best of this many runs [default: 2 for short, threaded and latency, else 1]
    #[arg(long)]
    runs: Option<u32>,
    /// Build, and print each executable's command line in place of timing it
    #[arg(long)]
    build_only: bool,
    /// Write a chart to this SVG file
    #[arg(long)]
    chart: Option<PathBuf>,
    /// The directory of prustsan-cc; executables go in `bench` beside it
    #[arg(long, env = "PRUSTSAN_BIN", default_value = "target/release")]
    commands: PathBuf,
    /// Where to keep native and stock objects
    #[arg(long, env = "PRUSTSAN_BENCH_CACHE")]
    cache: Option<PathBuf>,
}

fn parse_mode(name: &str) -> Result<Mode, &'static str> {
    Mode::from_name(name).ok_or("choose address, hwaddress, thread or address-thread")
}

impl Options {
    fn select_modes(&self, workload: &Workload) -> impl Iterator<Item = Mode> {
        let is_chosen = |mode: &Mode| self.mode.is_empty() || self.mode.contains(mode);
        let is_measured = |&mode: &Mode| {
            let listed = if mode == Mode::AddressThread { Mode::Thread } else { mode };
            workload.modes.contains(&listed) && workload.suite.covers(mode)
        };
        Mode::ALL.into_iter().filter(is_chosen).filter(is_measured)
    }

    fn select_variants(&self, workload: &Workload) -> Vec<Variant> {
        let modes = self.select_modes(workload);
        let mut variants = vec![Variant::Native];
        for variant in modes.flat_map(|mode| Variant::list_stock(mode).chain([Variant::Ours(mode)]))
        {
            if !variants.contains(&variant) {
                variants.push(variant);
            }
        }
        variants
    }

    fn selects_widening(&self) -> bool {
        let selects_all = self.names.is_empty() && self.mode.is_empty() && self.suite.is_empty();
        !self.build_only && (selects_all || self.names.iter().any(|name| name == widening::NAME))
    }

    fn selects(&self, workload: &Workload) -> bool {
        let group = if workload.is_held_out { "held-out" } else { "tuned" };
        let is_named = self
            .names
            .iter()
            .any(|name| [&workload.name, workload.program.stem(), group].contains(&name.as_str()));
        (self.names.is_empty() || is_named)
            && (self.suite.is_empty() || self.suite.contains(&workload.suite))
            && self.select_modes(workload).next().is_some()
    }
}

struct Run {
    variant: Variant,
    built: Built,
    /// `None` after a failure.
    best: Option<Sample>,
}

struct Row {
    workload: Workload,
    /// Native comes first.
    runs: Vec<Run>,
}

impl Row {
    fn find_run(&self, variant: Variant) -> Option<&Run> {
        self.runs.iter().find(|run| run.variant == variant)
    }

    /// Takes the builds in turn, so that a slow period of the machine affects all of them.
    fn measure(&mut self, rounds: u32) {
        let mut expected = None;
        for round in 0..rounds {
            for run in self.runs.iter_mut().filter(|run| round == 0 || run.best.is_some()) {
                let is_sanitized = run.variant != Variant::Native;
                let guess = if is_sanitized { FIRST_GUESS_BYTES } else { FIRST_GUESS_BYTES / 10.0 };
                let bytes = run.best.as_ref().map_or(guess, |best| best.bytes * 1.2);
                let must_fail = self.workload.has_bug && is_sanitized;
                let sample =
                    measure::take_sample(&self.workload, &run.built.executable, must_fail, bytes)
                        .and_then(|sample| {
                            let expected = expected.get_or_insert_with(|| sample.output.clone());
                            ensure!(sample.output == *expected, "its output differs from native's");
                            Ok(sample)
                        })
                        .inspect_err(|error| {
                            eprintln!("{} {}: {error}", self.workload.name, run.variant)
                        });
                run.best = sample.ok().map(|sample| match run.best.take() {
                    Some(best) if best.seconds < sample.seconds => best,
                    _ => sample,
                });
            }
        }
    }
}

fn main() -> Result<()> {
    let options = Options::parse();
    let mut workloads = catalog::list_workloads();
    workloads.retain(|workload| options.selects(workload));
    if options.selects_widening() {
        widening::print_table(&options.commands, options.runs.unwrap_or(2))?;
        if workloads.is_empty() {
            return Ok(());
        }
    }
    ensure!(!workloads.is_empty(), "no benchmark has that name, mode and suite");
    let mut rows = build_all(&options, workloads)?;

    if options.build_only {
        for Row { workload, runs } in &rows {
            for run in runs {
                println!("{} {}", run.built.executable.display(), workload.arguments.join(" "));
            }
        }
        return Ok(());
    }
    for row in &mut rows {
        eprintln!("timing {} ({})", row.workload.name, row.workload.suite.title());
        row.measure(options.runs.unwrap_or(row.workload.suite.default_runs()));
    }
    print_results(&options, &rows)?;
    let mut runs = rows.iter().flat_map(|row| &row.runs);
    let is_acceptable = |run: &Run| run.best.is_some() || matches!(run.variant, Variant::Stock(_));
    ensure!(runs.all(is_acceptable), "some runs failed");
    Ok(())
}

fn build_all(options: &Options, workloads: Vec<Workload>) -> Result<Vec<Row>> {
    let builder = Builder::new(&options.commands, options.cache.clone())?;
    let key = |workload: &Workload, variant: Variant| {
        format!("{} {} {variant}", workload.program.driver, workload.program.flags)
    };
    let mut jobs = HashMap::new();
    for workload in &workloads {
        for variant in options.select_variants(workload) {
            jobs.insert(key(workload, variant), (workload.program, variant));
        }
    }
    eprintln!("building {} executables", jobs.len());
    let built: HashMap<String, Built> = (jobs.into_par_iter())
        .map(|(key, (program, variant))| Ok((key, builder.build(&program, variant)?)))
        .collect::<Result<_>>()?;
    let row = |workload: Workload| {
        let run =
            |variant| Run { variant, built: built[&key(&workload, variant)].clone(), best: None };
        Row { runs: options.select_variants(&workload).into_iter().map(run).collect(), workload }
    };
    Ok(workloads.into_iter().map(row).collect())
}

fn print_results(options: &Options, rows: &[Row]) -> Result<()> {
    let mut panels = Vec::new();
    for mode in Mode::ALL {
        let mut headline = None;
        for &suite in Suite::value_variants() {
            let is_shown = |row: &&Row| {
                row.workload.suite == suite && row.find_run(Variant::Ours(mode)).is_some()
            };
            let rows: Vec<&Row> = rows.iter().filter(is_shown).collect();
            if rows.is_empty() {
                continue;
            }
            table::print_runs(suite, mode, &rows);
            if matches!(suite, Suite::Long | Suite::Short | Suite::Paired) {
                let title = format!("{}: {}", mode.name(), suite.title());
                headline.get_or_insert(chart::Panel { mode, title, rows });
            }
        }
        if let Some(panel) = headline {
            table::print_builds(mode, &panel.rows);
            panels.push(panel);
        }
    }
    if let Some(path) = &options.chart {
        std::fs::write(path, chart::render_svg(&panels))?;
    }
    Ok(())
}
