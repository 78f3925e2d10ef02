//! Prints results as Markdown.

use prustsan_abi::Mode;

use crate::Row;
use crate::build::{Built, Variant};
use crate::catalog::{FUZZER_RUNS, Suite};
use crate::measure::Sample;

/// One figure of a workload, for each build. Where stock needs two builds, it has their sum.
#[derive(Clone, Copy)]
pub struct Figures {
    pub native: f64,
    pub stock: f64,
    pub ours: f64,
}

impl Figures {
    fn of(mode: Mode, figure: impl Fn(Variant) -> Option<f64>) -> Option<Figures> {
        Some(Figures {
            native: figure(Variant::Native)?,
            stock: Variant::list_stock(mode).map(&figure).sum::<Option<f64>>()?,
            ours: figure(Variant::Ours(mode))?,
        })
    }

    pub fn measured(row: &Row, mode: Mode, figure: fn(&Sample) -> f64) -> Option<Figures> {
        Figures::of(mode, |variant| row.find_run(variant)?.best.as_ref().map(figure))
    }

    fn built(row: &Row, mode: Mode, figure: fn(&Built) -> f64) -> Option<Figures> {
        Figures::of(mode, |variant| row.find_run(variant).map(|run| figure(&run.built)))
    }

    fn geometric_mean(all: impl Iterator<Item = Figures> + Clone) -> Figures {
        let count = all.clone().count() as f64;
        let mean = |figure: fn(Figures) -> f64| {
            (all.clone().map(|figures| figure(figures).ln()).sum::<f64>() / count).exp()
        };
        Figures {
            native: mean(|it| it.native),
            stock: mean(|it| it.stock),
            ours: mean(|it| it.ours),
        }
    }
}

/// A table's columns, and how two kinds of figures fill them.
struct Layout {
    columns: &'static str,
    cells: fn([Figures; 2]) -> String,
}

const RUNS: Layout = Layout {
    columns: "Native s | Stock | prustsan | Speed-up | Share of stock's overhead \
              | Native MB | Stock MB | prustsan MB",
    cells: |[Figures { native, stock, ours }, memory]| {
        format!(
            "{native:.2} | {:.2}x | {:.2}x | **{:.2}** | {:.2} | {:.0} | {:.0} | {:.0}",
            stock / native,
            ours / native,
            stock / ours,
            (ours - native) / (stock - native),
            memory.native / 1e6,
            memory.stock / 1e6,
            memory.ours / 1e6,
        )
    },
};

/// Takes the time, and the time with that of stock's thread mode alone.
const COMBINED: Layout = Layout {
    columns: "Stock's thread mode | Stock's two runs | prustsan | Speed-up over thread mode \
              | Speed-up over both",
    cells: |[Figures { native, stock, ours }, Figures { stock: thread, .. }]| {
        let [one, both, combined] = [thread, stock, ours].map(|time| time / native);
        format!(
            "{one:.2}x | {both:.2}x | {combined:.2}x | **{:.2}** | {:.2}",
            thread / ours,
            stock / ours
        )
    },
};

const LATENCY: Layout = Layout {
    columns: "Native ms | Stock ms | prustsan ms | Share of stock's added time",
    cells: |[Figures { native, stock, ours }, _]| {
        let share = (ours - native) / (stock - native);
        format!("{:.2} | {:.2} | {:.2} | **{share:.2}**", native * 1e3, stock * 1e3, ours * 1e3)
    },
};

const FUZZING: Layout = Layout {
    columns: "Executions/s, no sanitizer | Stock | prustsan | Speed-up",
    cells: |[Figures { native, stock, ours }, _]| {
        let [plain, slow, fast] = [native, stock, ours].map(|time| FUZZER_RUNS as f64 / time);
        format!("{plain:.0} | {slow:.0} | {fast:.0} | **{:.2}**", stock / ours)
    },
};

const BUILDS: Layout = Layout {
    columns: "Native s | Stock s | prustsan s | Of stock's time \
              | Native kB | Stock kB | prustsan kB | Of stock's size",
    cells: |[time, size]| {
        let cells = |Figures { native, stock, ours }, unit: f64, digits: usize| {
            let [native, stock, ours] = [native, stock, ours].map(|figure| figure / unit);
            format!(
                "{native:.digits$} | {stock:.digits$} | {ours:.digits$} | **{:.2}**",
                ours / stock
            )
        };
        format!("{} | {}", cells(time, 1.0, 1), cells(size, 1e3, 0))
    },
};

pub fn print_runs(suite: Suite, mode: Mode, rows: &[&Row]) {
    let layout = match suite {
        Suite::Latency => LATENCY,
        Suite::Fuzzing => FUZZING,
        _ => RUNS,
    };
    print(&format!("{}: {}", mode.name(), suite.title()), layout, rows, |row| {
        let time = Figures::measured(row, mode, |sample| sample.seconds)?;
        Some([time, Figures::measured(row, mode, |sample| sample.bytes)?])
    });
    if mode == Mode::AddressThread {
        let title = format!("{}: {}, against thread mode alone", mode.name(), suite.title());
        print(&title, COMBINED, rows, |row| {
            let time = Figures::measured(row, mode, |sample| sample.seconds)?;
            let stock = row.find_run(Variant::Stock(Mode::Thread))?.best.as_ref()?.seconds;
            Some([time, Figures { stock, ..time }])
        });
    }
}

pub fn print_builds(mode: Mode, rows: &[&Row]) {
    print(&format!("{}: compile time and code size", mode.name()), BUILDS, rows, |row| {
        let time = Figures::built(row, mode, |built| built.compile_seconds)?;
        Some([time, Figures::built(row, mode, |built| built.code_bytes)?])
    });
}

fn print(
    title: &str,
    layout: Layout,
    rows: &[&Row],
    figures: impl Fn(&Row) -> Option<[Figures; 2]>,
) {
    let rule = "--:|".repeat(layout.columns.split('|').count());
    println!("### {title}\n\n| Program | {} |\n|---|{rule}", layout.columns);
    for row in rows {
        let note = if row.workload.is_held_out { " (held out)" } else { "" };
        let cells = figures(row).map_or("failed".to_owned(), layout.cells);
        println!("| {}{note} | {cells} |", row.workload.name);
    }
    for (label, only_held_out) in [("Geometric mean", false), ("Held out only", true)] {
        let chosen = rows.iter().filter(|row| row.workload.is_held_out || !only_held_out);
        let chosen: Vec<_> = chosen.filter_map(|row| figures(row)).collect();
        if chosen.len() > 1 && rows[0].workload.suite != Suite::Latency {
            let means =
                [0, 1].map(|kind| Figures::geometric_mean(chosen.iter().map(|it| it[kind])));
            println!("| **{label}** | {} |", (layout.cells)(means));
        }
    }
    println!();
}
