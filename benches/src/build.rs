//! Builds programs, keeping each object until its command, source or compiler changes.

use std::collections::HashMap;
use std::fmt;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use prustsan_abi::Mode;
use rayon::prelude::*;
use wait4::Wait4;

use crate::catalog::{Library, Program};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[derive(Clone, Copy, PartialEq)]
pub enum Variant {
    Native,
    Stock(Mode),
    Ours(Mode),
}

impl Variant {
    /// The builds of stock that together check what `mode` does.
    pub fn list_stock(mode: Mode) -> impl Iterator<Item = Variant> {
        mode.sanitizers().split(',').filter_map(Mode::from_name).map(Variant::Stock)
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Variant::Native => write!(formatter, "native"),
            Variant::Stock(mode) => write!(formatter, "stock-{}", mode.name()),
            Variant::Ours(mode) => write!(formatter, "prustsan-{}", mode.name()),
        }
    }
}

#[derive(Clone)]
pub struct Built {
    pub executable: PathBuf,
    pub compile_seconds: f64,
    /// Code and initialised data in the program's own objects.
    pub code_bytes: f64,
}

pub struct Builder {
    commands: PathBuf,
    /// For native and stock builds, which several checkouts can share.
    cache: PathBuf,
    output: PathBuf,
    packages: HashMap<String, PathBuf>,
    plugin_hash: u64,
}

impl Builder {
    pub fn new(commands: &Path, cache: Option<PathBuf>) -> Result<Builder> {
        let commands = std::path::absolute(commands)?;
        let output = commands.with_file_name("bench");
        let plugin = commands.join("lib/prustsan/libprustsan.so");
        let plugin = fs::read(&plugin).with_context(|| format!("cannot read {plugin:?}"))?;
        let cache = cache.unwrap_or_else(|| output.clone());
        Ok(Builder {
            commands,
            cache,
            output,
            packages: fetch_packages()?,
            plugin_hash: compute_hash(plugin),
        })
    }

    pub fn build(&self, program: &Program, variant: Variant) -> Result<Built> {
        let mut sources = vec![Path::new(ROOT).join("programs").join(program.driver)];
        let mut flags: Vec<String> = vec!["-w".into()];
        if let Some(library) = program.library {
            let package = &self.packages[library.package];
            sources.extend(list_sources(library, package)?);
            flags.push(format!("-I{}", package.join(library.headers).display()));
            flags.extend(library.flags.split_whitespace().map(str::to_owned));
        }
        let compile = |source: &PathBuf| self.compile(program, variant, source, &flags);
        let compiled = sources.par_iter().map(compile).collect::<Result<Vec<_>>>()?;
        let (objects, seconds): (Vec<_>, Vec<_>) = compiled.into_iter().unzip();

        let level = program.flags.split(' ').next().unwrap_or_default();
        let executable = self.output.join(format!("{}{level}-{variant}", program.stem()));
        fs::create_dir_all(&self.output)?;
        let mut linker = self.create_command(program, variant, &sources[0]);
        if !program.flags.contains("fuzzer") {
            let wrapper = Path::new(ROOT).join("programs/concurrent/two-threads.c");
            linker.args(["-Wl,--wrap=main", "-xc"]).arg(wrapper).arg("-xnone");
        }
        let linked = linker.args(&objects).args(["-fuse-ld=lld", "-lm", "-o"]).arg(&executable);
        ensure!(linked.status()?.success(), "{} did not link", executable.display());
        Ok(Built {
            executable,
            compile_seconds: seconds.iter().sum(),
            code_bytes: measure_code_size(&objects)?,
        })
    }

    /// Returns the object, and the CPU time that compiling it took.
    fn compile(
        &self,
        program: &Program,
        variant: Variant,
        source: &Path,
        flags: &[String],
    ) -> Result<(PathBuf, f64)> {
        let mut compiler = self.create_command(program, variant, source);
        compiler.args(flags);
        if is_cxx(source) {
            compiler.arg("-std=c++20");
        }
        let (directory, tool) = match variant {
            Variant::Ours(_) => (&self.output, self.plugin_hash),
            _ => (&self.cache, 0),
        };
        let directory = directory.join("objects").join(variant.to_string());
        let name = compute_hash((
            compiler.get_args().collect::<Vec<_>>(),
            source.strip_prefix(ROOT).unwrap_or(source),
        ));
        let object = directory.join(format!("{name:016x}.o"));
        let record = object.with_extension("time");
        let key = format!("{:016x} ", compute_hash((tool, read_with_headers(source)?)));
        let known = fs::read_to_string(&record).unwrap_or_default();
        if let Some(seconds) = known.strip_prefix(&key) {
            return Ok((object, seconds.parse()?));
        }

        fs::create_dir_all(&directory)?;
        let usage = compiler.arg("-c").arg(source).arg("-o").arg(&object).spawn()?.wait4()?;
        ensure!(usage.status.success(), "{} did not compile for {variant}", source.display());
        let seconds = (usage.rusage.utime + usage.rusage.stime).as_secs_f64();
        fs::write(record, format!("{key}{seconds}"))?;
        Ok((object, seconds))
    }

    fn create_command(&self, program: &Program, variant: Variant, source: &Path) -> Command {
        let (ours, stock) =
            if is_cxx(source) { ("prustsan-c++", "clang++") } else { ("prustsan-cc", "clang") };
        let mut command = Command::new(match variant {
            Variant::Ours(_) => self.commands.join(ours),
            _ => self.commands.join("lib/prustsan/llvm/bin").join(stock),
        });
        command.args(program.flags.split(' ')).arg("-fno-omit-frame-pointer");
        if let Variant::Stock(mode) | Variant::Ours(mode) = variant {
            command.arg(format!("-fsanitize={}", mode.sanitizers()));
        }
        if variant == Variant::Stock(Mode::Hwaddress) {
            command.arg("-fsanitize-hwaddress-experimental-aliasing");
        }
        command
    }
}

fn is_cxx(source: &Path) -> bool {
    source.extension().is_some_and(|extension| extension == "cpp")
}

fn compute_hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn find_files(directory: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
    let directory = glob::Pattern::escape(&directory.to_string_lossy());
    Ok(glob::glob(&format!("{directory}/{pattern}"))?.collect::<Result<_, _>>()?)
}

/// A source file and the headers beside it.
fn read_with_headers(source: &Path) -> Result<Vec<Vec<u8>>> {
    let mut files = find_files(source.parent().context("a source is in a directory")?, "*.h")?;
    files.push(source.into());
    Ok(files.iter().map(fs::read).collect::<Result<_, _>>()?)
}

fn list_sources(library: &Library, package: &Path) -> Result<Vec<PathBuf>> {
    let mut sources = Vec::new();
    for pattern in library.sources.split(' ') {
        sources.extend(find_files(package, pattern)?);
    }
    sources.retain(|source| {
        let name = source.file_name().unwrap_or_default().to_string_lossy();
        !library.excluded_prefixes.split_whitespace().any(|prefix| name.starts_with(prefix))
    });
    Ok(sources)
}

/// Fetches the source packages, and returns their directories by name.
fn fetch_packages() -> Result<HashMap<String, PathBuf>> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--format-version=1", "--filter-platform=x86_64-unknown-linux-gnu"]);
    let output =
        cargo.current_dir(Path::new(ROOT).join("sources")).stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "cannot fetch the programs' sources");
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout)?;
    let directory = |package: &serde_json::Value| {
        let manifest = Path::new(package["manifest_path"].as_str()?);
        Some((package["name"].as_str()?.to_owned(), manifest.parent()?.to_owned()))
    };
    Ok(metadata["packages"].as_array().into_iter().flatten().filter_map(directory).collect())
}

fn measure_code_size(objects: &[PathBuf]) -> Result<f64> {
    let table = String::from_utf8(Command::new("size").arg("-t").args(objects).output()?.stdout)?;
    let totals = table.lines().last().context("`size` printed nothing")?;
    totals.split_whitespace().take(2).map(|column| Ok(column.parse::<f64>()?)).sum()
}
