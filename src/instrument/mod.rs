//! Turns planned checks into IR.

pub mod ifunc;
pub mod linking;
pub mod memory_safety;
mod stages;
mod thread;
mod versioning;

use crate::llvm::Module;
use crate::options::Settings;
use crate::plan::callees::Callees;
use memory_safety::MemoryPass;
use stages::StagedChecks;
use thread::ThreadPass;

/// Adds each kind of check that `settings.mode` has.
pub fn instrument_module(module: Module, settings: Settings) {
    let callees = Callees::new(module);
    let create_memory_pass =
        |mode| MemoryPass::new(module, Settings { mode, ..settings }, &callees);
    let mut memory = settings.mode.memory_mode().map(create_memory_pass);
    let mut thread =
        settings.mode.detects_races().then(|| ThreadPass::new(module, settings, &callees));
    for function in linking::find_instrumentable_functions(module) {
        let mut races = thread.as_mut().and_then(|thread| thread.start_function(function));
        let staged = races.as_mut().map(|races| races as &mut dyn StagedChecks);
        match (memory.as_mut().filter(|memory| memory.is_checked(function)), staged) {
            (Some(memory), staged) => memory.instrument_function(function, staged),
            (None, Some(staged)) => stages::run_stages(module, function, staged),
            (None, None) => {}
        }
        let has_race_checks = races.is_some_and(|races| races.has_checks);
        if let Some(thread) = &thread {
            thread.finish_function(function, has_race_checks);
        }
    }
    memory.into_iter().for_each(MemoryPass::finish_module);
    thread.into_iter().for_each(ThreadPass::finish_module);
}
