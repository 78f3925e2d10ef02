//! What is measured.

use clap::ValueEnum;
use prustsan_abi::Mode;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Suite {
    Long,
    Short,
    Paired,
    Threaded,
    Unoptimized,
    Cliffs,
    Paths,
    Latency,
    Fuzzing,
}

impl Suite {
    pub fn title(self) -> &'static str {
        match self {
            Suite::Long => "long runs",
            Suite::Short => "test-sized runs",
            Suite::Paired => "two threads with their own data",
            Suite::Threaded => "threads that share data",
            Suite::Unoptimized => "-O0",
            Suite::Cliffs => "scaling",
            Suite::Paths => "single paths",
            Suite::Latency => "start-up and reports",
            Suite::Fuzzing => "fuzzing",
        }
    }

    /// The quickest suites are the noisiest.
    pub fn default_runs(self) -> u32 {
        if matches!(self, Suite::Short | Suite::Threaded | Suite::Latency) { 2 } else { 1 }
    }

    pub fn covers(self, mode: Mode) -> bool {
        match self {
            _ if mode == Mode::AddressThread => matches!(self, Suite::Paired | Suite::Threaded),
            // Thread mode records nothing while a process has only one thread.
            Suite::Long | Suite::Short => mode != Mode::Thread,
            Suite::Paired => mode == Mode::Thread,
            Suite::Fuzzing => mode == Mode::Address,
            _ => true,
        }
    }
}

/// C sources inside a package of `sources/Cargo.toml`.
pub struct Library {
    pub package: &'static str,
    /// Glob patterns.
    pub sources: &'static str,
    pub excluded_prefixes: &'static str,
    pub headers: &'static str,
    pub flags: &'static str,
}

const fn describe_library(
    package: &'static str,
    headers: &'static str,
    sources: &'static str,
) -> Library {
    Library { package, sources, excluded_prefixes: "", headers, flags: "" }
}

const LUA: Library = describe_library("lua-src", "lua-5.4.9", "lua-5.4.9/*.c");
const SQLITE: Library = describe_library("libsqlite3-sys", "sqlite3", "sqlite3/sqlite3.c");
const LZ4: Library =
    describe_library("lz4-sys", "liblz4/lib", "liblz4/lib/lz4.c liblz4/lib/lz4hc.c");
const ZLIB: Library =
    Library { excluded_prefixes: "gz", ..describe_library("libz-sys", "src/zlib", "src/zlib/*.c") };
const ZSTD: Library = Library {
    // The strongest levels are not run, and are slow to compile.
    flags: "-DZSTD_DISABLE_ASM -DDYNAMIC_BMI2=0 -DZSTD_EXCLUDE_BTOPT_BLOCK_COMPRESSOR \
            -DZSTD_EXCLUDE_BTULTRA_BLOCK_COMPRESSOR -DZSTD_EXCLUDE_BTLAZY2_BLOCK_COMPRESSOR",
    ..describe_library("zstd-sys", "zstd/lib", "zstd/lib/common/*.c zstd/lib/*compress/*.c")
};
const BZIP2: Library = Library {
    excluded_prefixes: "bzip2 dlltest mk251 spewG unzcrash",
    ..describe_library("bzip2-sys", "bzip2-1.0.8", "bzip2-1.0.8/*.c")
};
const PCRE2: Library = Library {
    excluded_prefixes: "pcre2_jit_m pcre2_ucptables",
    flags: "-DPCRE2_CODE_UNIT_WIDTH=8 -DHAVE_CONFIG_H -DHAVE_MEMMOVE -DSUPPORT_UNICODE",
    ..describe_library("pcre2-sys", "upstream/include", "upstream/src/*.c")
};
const EXPAT: Library = Library {
    excluded_prefixes: "xmltok_",
    flags: "-DHAVE_MEMMOVE -DXML_NS -DXML_DTD -DXML_CONTEXT_BYTES=1024 -DBYTEORDER=1234",
    ..describe_library("expat-sys", "expat/lib", "expat/lib/*.c")
};
const QUICKJS: Library = Library {
    flags: "-D_GNU_SOURCE -DNDEBUG",
    ..describe_library("rquickjs-sys", "quickjs", "quickjs/quickjs.c quickjs/dtoa.c quickjs/lib*.c")
};

/// One executable.
#[derive(Clone, Copy)]
pub struct Program {
    /// A file in `programs/`.
    pub driver: &'static str,
    pub library: Option<&'static Library>,
    pub flags: &'static str,
}

impl Program {
    const fn new(driver: &'static str, library: Option<&'static Library>) -> Program {
        Program { driver, library, flags: "-O2" }
    }

    pub fn stem(&self) -> &'static str {
        self.driver.rsplit(['/', '.']).nth(1).unwrap_or(self.driver)
    }
}

/// One row of a table.
pub struct Workload {
    pub name: String,
    pub suite: Suite,
    pub program: Program,
    pub arguments: Vec<String>,
    /// Never profiled or tuned for, so that it shows what to expect of other programs.
    pub is_held_out: bool,
    /// Whether a sanitizer must fail the run.
    pub has_bug: bool,
    /// The modes that it is for, if not all of its suite's.
    pub modes: &'static [Mode],
}

const MEMORY_MODES: &[Mode] = &[Mode::Address, Mode::Hwaddress];
const THREAD_MODES: &[Mode] = &[Mode::Thread];

/// Each with the rounds that take about a second natively.
const TUNED: [(Program, u64); 10] = [
    (Program::new("lua.c", Some(&LUA)), 150),
    (Program::new("sqlite.c", Some(&SQLITE)), 45),
    (Program::new("zstd.c", Some(&ZSTD)), 175),
    (Program::new("zlib.c", Some(&ZLIB)), 70),
    (Program::new("json.cpp", None), 325),
    (Program::new("numeric.c", None), 350),
    (Program::new("objects.cpp", None), 475),
    (Program::new("map.cpp", None), 175),
    (Program::new("list.cpp", None), 300),
    (Program::new("bzip2.c", Some(&BZIP2)), 15),
];
const HELD_OUT: [(Program, u64); 4] = [
    (Program::new("quickjs.c", Some(&QUICKJS)), 175),
    (Program::new("lz4.c", Some(&LZ4)), 250),
    (Program::new("pcre2.c", Some(&PCRE2)), 500),
    (Program::new("expat.c", Some(&EXPAT)), 750),
];

/// The cases of `threads.cpp`, with rounds for 0.2 s natively.
const THREADED: [(&str, u64); 5] = [
    ("locks", 2500),
    ("atomics", 2500),
    ("read-shared", 1000),
    ("pipeline", 300),
    ("stencil", 2000),
];

/// Programs on packaged concurrency libraries, with rounds for about 0.2 s natively.
const CONCURRENT_TUNED: [(Program, u64); 6] = [
    (Program::new("concurrent/actors.cpp", None), 300),
    (Program::new("concurrent/futures.cpp", None), 150),
    (Program::new("concurrent/work-stealing.cpp", None), 100),
    (Program::new("concurrent/lock-free-queue.cpp", None), 300),
    (Program::new("concurrent/read-mostly.cpp", None), 120),
    (Program::new("concurrent/shared-database.c", Some(&SQLITE)), 100),
];
const CONCURRENT_HELD_OUT: [(Program, u64); 3] = [
    (Program::new("concurrent/stages.cpp", None), 500),
    (Program::new("concurrent/logger.cpp", None), 100),
    (Program::new("concurrent/cuckoo-table.cpp", None), 1000),
];

/// Programs whose cost could grow with threads, objects or unused memory, and their arguments.
const CLIFFS: [(&str, &str, &[Mode]); 18] = [
    ("cliffs/read-table-under-rwlock.cpp", "", THREAD_MODES),
    ("cliffs/detached-requests.cpp", "0.3", THREAD_MODES),
    ("cliffs/shared-table.c", "1 4 4e6", THREAD_MODES),
    ("cliffs/shared-table.c", "1 16 4e6", THREAD_MODES),
    ("cliffs/shared-table.c", "1 64 4e6", THREAD_MODES),
    ("cliffs/shared-copy-between-releases.c", "0.05 4", THREAD_MODES),
    ("cliffs/shared-copy-between-releases.c", "0.05 16", THREAD_MODES),
    ("cliffs/shared-copy-between-releases.c", "0.05 64", THREAD_MODES),
    ("cliffs/epoll-many-descriptors.c", "0.1 10000", THREAD_MODES),
    ("cliffs/many-sync-objects.c", "0.25 4 l", THREAD_MODES),
    ("cliffs/many-sync-objects.c", "0.25 16 l", THREAD_MODES),
    ("cliffs/many-sync-objects.c", "0.25 64 l", THREAD_MODES),
    ("cliffs/many-sync-objects.c", "0.25 64 a", THREAD_MODES),
    ("cliffs/many-sync-objects.c", "0.25 64 m", THREAD_MODES),
    ("cliffs/many-sync-objects.c", "0.25 64 r", THREAD_MODES),
    ("cliffs/partly-used-buffers.c", "0.5", &Mode::ALL),
    ("cliffs/small-stack-threads.c", "0.5", MEMORY_MODES),
    ("cliffs/dlclose-beside-mappings.c", "0.1 20000", MEMORY_MODES),
];

/// The cases of `paths.cpp`.
const PATHS: [(&str, u64); 17] = [
    ("memory-calls-small", 5_000_000),
    ("memory-calls-large", 10_000),
    ("string-calls-small", 3_000_000),
    ("string-calls-large", 20_000),
    ("printf-scanf", 500_000),
    ("stdio", 2_000_000),
    ("read-write", 200_000),
    ("qsort", 1_000),
    ("small-blocks", 5_000_000),
    ("large-blocks", 20_000),
    ("huge-blocks", 10),
    ("realloc-growth", 10),
    ("cross-thread-frees", 3_000),
    ("thread-creation", 2_000),
    ("exceptions", 20_000),
    ("fork", 100),
    ("leak-check", 10_000_000),
];

/// Most test suites are built at -O0.
const UNOPTIMIZED: [(Program, u64); 5] =
    [(TUNED[0].0, 10), (TUNED[1].0, 3), (TUNED[3].0, 5), (TUNED[4].0, 4), (HELD_OUT[3].0, 30)];

const FUZZERS: [Program; 2] =
    [Program::new("fuzz-json.cpp", None), Program::new("fuzz-lua.c", Some(&LUA))];
pub const FUZZER_RUNS: u64 = 250_000;

pub fn list_workloads() -> Vec<Workload> {
    let row = |suite, name: &str, program, arguments: String| Workload {
        name: name.to_owned(),
        suite,
        program,
        arguments: arguments.split_whitespace().map(str::to_owned).collect(),
        is_held_out: false,
        has_bug: false,
        modes: &Mode::ALL,
    };
    let mut rows = Vec::new();
    for (suite, flag, divisor) in
        [(Suite::Long, "", 1), (Suite::Short, "", 5), (Suite::Paired, "--two-threads", 10)]
    {
        for (programs, is_held_out) in [(&TUNED[..], false), (&HELD_OUT[..], true)] {
            rows.extend(programs.iter().map(|&(program, rounds)| Workload {
                is_held_out,
                ..row(suite, program.stem(), program, format!("{flag} {}", rounds / divisor))
            }));
        }
    }
    for (suite, driver, cases) in
        [(Suite::Threaded, "threads.cpp", &THREADED[..]), (Suite::Paths, "paths.cpp", &PATHS[..])]
    {
        let program = Program::new(driver, None);
        let case = |&(name, rounds)| row(suite, name, program, format!("{name} {rounds}"));
        rows.extend(cases.iter().map(case));
    }
    for (programs, is_held_out) in
        [(&CONCURRENT_TUNED[..], false), (&CONCURRENT_HELD_OUT[..], true)]
    {
        rows.extend(programs.iter().map(|&(program, rounds)| Workload {
            is_held_out,
            ..row(Suite::Threaded, program.stem(), program, rounds.to_string())
        }));
    }
    for (modes, flag) in [(MEMORY_MODES, ""), (THREAD_MODES, "--two-threads")] {
        rows.extend(UNOPTIMIZED.map(|(program, rounds)| {
            let (program, arguments) =
                (Program { flags: "-O0", ..program }, format!("{flag} {rounds}"));
            Workload { modes, ..row(Suite::Unoptimized, program.stem(), program, arguments) }
        }));
    }
    rows.extend(CLIFFS.map(|(driver, arguments, modes)| {
        let program = Program::new(driver, None);
        let name = format!("{} {arguments}", program.stem());
        Workload { modes, ..row(Suite::Cliffs, name.trim_end(), program, arguments.to_owned()) }
    }));
    rows.push(row(Suite::Latency, "empty", Program::new("empty.c", None), String::new()));
    let buggy = Program { flags: "-O1 -g", ..Program::new("report.c", None) };
    rows.push(Workload { has_bug: true, ..row(Suite::Latency, "report", buggy, String::new()) });
    rows.extend(FUZZERS.map(|program| {
        let program = Program { flags: "-O2 -fsanitize=fuzzer", ..program };
        row(Suite::Fuzzing, program.stem(), program, format!("-seed=1 -runs={FUZZER_RUNS}"))
    }));
    rows
}
