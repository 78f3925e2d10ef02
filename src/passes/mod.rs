//! What each pass does. A standard pipeline starts with `prustsan-prepare` and ends with
//! `prustsan-finish`; the other passes are for `opt`.

mod entry;

use prustsan_abi::Mode;

use crate::instrument::{self, ifunc, linking, memory_safety};
use crate::llvm::{Function, Module};
use crate::options::{self, Settings, StockOptions, get_sanitize_attribute};
use crate::{target, widen};

/// A module flag. `-ffat-lto-objects`, and compiling bitcode again, run the pipeline twice.
const INSTRUMENTED: &str = "prustsan.instrumented";

fn run_pass(name: &str, module: Module, stock: StockOptions, optimize: bool) -> Result<(), String> {
    let pass = name.strip_prefix("prustsan-").unwrap_or(name);
    if pass == "prepare" {
        // An invalid option is reported once, by the last pass.
        if let (Ok(Some(mode)), None) =
            (options::select_mode(stock), options::get_stock_mode(stock))
        {
            mark_functions(module, mode);
        }
        if options::select_mode(stock) == Ok(Some(Mode::Hwaddress)) {
            disable_allocation_elision(module);
        }
        if stock.address && !module.has_flag(INSTRUMENTED) {
            memory_safety::instrument_pointer_pairs(module);
        }
        if let Some(bits) = options::WIDEN_ATOMICS.value() {
            widen::prepare_module(module, &bits);
        }
    } else if pass == "finish" {
        if let Some(mode) = options::select_mode(stock)? {
            instrument_module(module, Settings::new(mode, stock, optimize)?)?;
        }
        if let Some(bits) = options::WIDEN_ATOMICS.value() {
            widen::widen_module(module, &bits)?;
        }
    } else if let Some(mode) = Mode::from_name(pass) {
        mark_functions(module, mode);
        instrument_module(module, Settings::new(mode, stock, optimize)?)?;
    } else if let Some(bits) = parse_widening_pass(pass) {
        widen::widen_module(module, bits?)?;
    } else {
        return Err(format!(
            "unknown pass '{name}': there are prustsan-address, prustsan-hwaddress, \
             prustsan-thread, prustsan-address-thread and prustsan-widen-atomics<min-bits=N>"
        ));
    }
    Ok(())
}

/// The N of `widen-atomics<min-bits=N>`, or nothing for another pass.
fn parse_widening_pass(pass: &str) -> Option<Result<&str, String>> {
    Some(match pass.strip_prefix("widen-atomics")? {
        "" => Ok("32"),
        rest => rest.strip_prefix("<min-bits=").and_then(|rest| rest.strip_suffix('>')).ok_or_else(
            || format!("prustsan-widen-atomics takes <min-bits=32> or <min-bits=64>, not '{rest}'"),
        ),
    })
}

/// Marks every function to be checked, unless a front end has already chosen some. The mark also
/// stops the optimizer from inventing loads.
fn mark_functions(module: Module, mode: Mode) {
    let parts = mode.memory_mode().into_iter().chain(mode.detects_races().then_some(Mode::Thread));
    parts.for_each(|part| mark_unless_chosen(module, get_sanitize_attribute(part)));
}

fn mark_unless_chosen(module: Module, attribute: &str) {
    if module.functions().any(|function| function.has_attribute(attribute)) {
        return;
    }
    for function in module.functions().filter(|function| !function.is_declaration()) {
        if !function.has_attribute("disable_sanitizer_instrumentation") {
            function.add_attribute(attribute);
        }
    }
}

/// The optimizer deletes a block that is only read, even after its free, but in address mode's
/// functions. Hwaddress mode's get that mark too.
fn disable_allocation_elision(module: Module) {
    let is_checked = |it: &Function| it.has_attribute(get_sanitize_attribute(Mode::Hwaddress));
    for function in module.functions().filter(is_checked) {
        function.add_attribute(get_sanitize_attribute(Mode::Address));
    }
}

fn instrument_module(module: Module, settings: Settings) -> Result<(), String> {
    if module.has_flag(INSTRUMENTED) {
        return Ok(());
    }
    if target::find_target(module).is_none() {
        return Err(format!(
            "{} mode supports x86-64 Linux with glibc, not the target '{}' \
             (to widen atomics only, add -mllvm -prustsan-mode=none)",
            settings.mode.sanitizers(),
            module.triple()
        ));
    }
    module.add_flag(INSTRUMENTED);
    ifunc::exclude_resolvers(module, settings.mode);
    instrument::instrument_module(module, settings);
    linking::require_runtime(module, settings.mode);
    Ok(())
}
