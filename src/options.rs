//! The `-mllvm` options, and the settings that they and `-fsanitize=` amount to.

use prustsan_abi::Mode;

use crate::llvm::{CommandLineOption, Variable, get_boolean_option};

static MODE: CommandLineOption = CommandLineOption::new(
    c"prustsan-mode",
    c"What to check without -fsanitize=: address (the default), hwaddress, thread, address,thread or none",
);
pub static WIDEN_ATOMICS: CommandLineOption = CommandLineOption::new(
    c"prustsan-widen-atomics",
    c"Rewrite narrower atomic operations onto words of this many bits: 32 or 64",
);
static PLAN: CommandLineOption = CommandLineOption::new(
    c"prustsan-plan",
    c"Drop, merge and hoist checks: true (the default), or false to check every access",
);
static STATISTICS: CommandLineOption = CommandLineOption::new(
    c"prustsan-stats",
    c"Print how many checks each of the planner's rules removed",
);

pub static ALL: [&CommandLineOption; 4] = [&MODE, &WIDEN_ATOMICS, &PLAN, &STATISTICS];

/// What `-fsanitize=` requested of the stock passes, which `passes/pipeline.cpp` removes.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct StockOptions {
    pub address: bool,
    pub hwaddress: bool,
    pub thread: bool,
    pub kernel: bool,
    pub recover: bool,
    pub no_use_after_scope: bool,
    pub no_use_after_return: bool,
    /// The textual pipeline names one of the plugin's passes.
    pub pass_named: bool,
}

/// Whether `-fsanitize=pointer-compare` and `-fsanitize=pointer-subtract` are enabled.
pub fn get_pointer_pair_options() -> [bool; 2] {
    // SAFETY: AddressSanitizer.cpp declares these as `cl::opt<bool>`.
    let is_set = |name| unsafe { get_boolean_option(name) };
    let names = [c"asan-detect-invalid-pointer-cmp", c"asan-detect-invalid-pointer-sub"];
    names.map(|name| is_set(name) || is_set(c"asan-detect-invalid-pointer-pair"))
}

/// Whether `-fsanitize-thread-memory-access` and `-fsanitize-thread-atomics` are enabled.
pub fn get_thread_options() -> [bool; 2] {
    let names = [c"tsan-instrument-memory-accesses", c"tsan-instrument-atomics"];
    // SAFETY: ThreadSanitizer.cpp declares these as `cl::opt<bool>`.
    names.map(|name| unsafe { get_boolean_option(name) })
}

/// How to instrument one module.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub mode: Mode,
    /// False at -O0.
    pub optimize: bool,
    pub plan: bool,
    pub statistics: bool,
    /// `-fsanitize-recover`: the program may go on after a report.
    pub recover: bool,
    pub use_after_scope: bool,
    pub use_after_return: bool,
}

impl Settings {
    pub fn new(mode: Mode, stock: StockOptions, optimize: bool) -> Result<Settings, String> {
        Ok(Settings {
            mode,
            optimize,
            plan: parse_boolean(&PLAN)?.unwrap_or(true),
            statistics: parse_boolean(&STATISTICS)?.unwrap_or(false),
            recover: stock.recover,
            use_after_scope: !stock.no_use_after_scope,
            use_after_return: !stock.no_use_after_return,
        })
    }

    /// Whether `no_sanitize` or an ignorelist excludes `variable`.
    pub fn is_excluded(&self, variable: Variable) -> bool {
        let metadata = variable.metadata();
        if self.mode == Mode::Hwaddress { metadata.no_hwaddress } else { metadata.no_address }
    }
}

/// The attribute with which clang marks the functions that get the first of `mode`'s sanitizers.
pub fn get_sanitize_attribute(mode: Mode) -> &'static str {
    match mode {
        Mode::Address | Mode::AddressThread => "sanitize_address",
        Mode::Hwaddress => "sanitize_hwaddress",
        Mode::Thread => "sanitize_thread",
    }
}

/// The mode that `-fsanitize=` names.
pub fn get_stock_mode(stock: StockOptions) -> Option<Mode> {
    let asked = [stock.address, stock.hwaddress, stock.thread, stock.address && stock.thread];
    Mode::ALL.into_iter().zip(asked).rev().find_map(|(mode, asked)| asked.then_some(mode))
}

/// The mode for a standard pipeline. One that also names a pass of ours gets no default.
pub fn select_mode(stock: StockOptions) -> Result<Option<Mode>, String> {
    if stock.kernel {
        return Err("the kernel sanitizers are not supported".to_owned());
    }
    let option = match MODE.value().as_deref() {
        None => (!stock.pass_named).then_some(Mode::Address),
        Some("none") => None,
        Some(name) => Some(Mode::from_name(name).ok_or_else(|| {
            format!(
                "unknown mode '{name}': -prustsan-mode takes address, hwaddress, thread, \
                 address,thread or none"
            )
        })?),
    };
    Ok(get_stock_mode(stock).or(option))
}

fn parse_boolean(option: &CommandLineOption) -> Result<Option<bool>, String> {
    match option.value().as_deref() {
        None => Ok(None),
        Some("" | "true" | "1") => Ok(Some(true)),
        Some("false" | "0") => Ok(Some(false)),
        Some(other) => {
            Err(format!("-{} takes true or false, not '{other}'", option.name.to_string_lossy()))
        }
    }
}
