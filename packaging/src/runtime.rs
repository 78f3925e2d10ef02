//! Turns a runtime's static library into one object that exports only its interface.
//!
//! Stable Rust can neither define a weak symbol nor name the definition that one hides, so a
//! runtime requests both through these prefixes:
//!
//! | Symbol | Becomes |
//! |---|---|
//! | `__prustsan_wrap_X` | a weak `X`, and `__interceptor_X` for a program's own `X` to call. The runtime's own uses of `X` jump through a slot instead |
//! | `__prustsan_early_X` | what that slot holds until start-up fills it |
//! | `__prustsan_weak_X` | the default of a hook `X` that programs may define |
//!
//! A linker takes nothing from an archive for a name that is already defined, even weakly. So most
//! interceptors get their name `X` from a second small object, which can follow a program's archives.

use std::path::Path;

use anyhow::{Result, ensure};
use prustsan_abi::{Mode, interceptor_prefix, leak_only_symbol};
use xshell::{Shell, cmd};

use crate::symbols::{SymbolSet, format_options, read_defined_symbols};
use crate::target::{BFD_OPTION, RETURN_INSTRUCTION, format_indirect_jump, format_jump};

const WRAP: &str = interceptor_prefix!();
const REAL: &str = "__prustsan_real_";
const EARLY: &str = "__prustsan_early_";
const WEAK: &str = "__prustsan_weak_";
const CHAINED: &str = "__interceptor_";
const UNRESOLVED: &str = "__prustsan_unresolved";
/// Defined by `MODE-names.o` and referenced by `MODE.o`, so that a linker extracts both from an archive.
const NAMES: &str = "__prustsan_names";

/// With the reserved names, which hold `operator new`, these stay ahead of a program's archives as
/// in stock: a static jemalloc or libstdc++ would otherwise silently disable the checks.
const ALLOCATOR: [&str; 14] = [
    "aligned_alloc",
    "calloc",
    "cfree",
    "free",
    "free_aligned_sized",
    "free_sized",
    "malloc",
    "malloc_usable_size",
    "memalign",
    "posix_memalign",
    "pvalloc",
    "realloc",
    "reallocarray",
    "valloc",
];

/// Writes `runtime/MODE{.o,-names.o,.exports,.wraps}` and `runtime/libprustsan-MODE.so`.
/// Those of `optional` that the runtime does not define do nothing.
pub fn link_runtime(shell: &Shell, mode: Mode, library: &Path, optional: SymbolSet) -> Result<()> {
    let scratch = shell.create_temp_dir()?;
    let [code, glue, merged, start] =
        ["code.o", "glue.o", "merged.o", "start.o"].map(|name| scratch.path().join(name));
    let (name, start_symbol) = (mode.name(), mode.start_symbol());

    let roots = read_root_symbols(shell, library)?;
    ensure!(roots.contains(start_symbol), "the {name} runtime does not define {start_symbol}");
    let keep = format_options("--undefined", &roots);
    let merge = "--relocatable --gc-sections --force-group-allocation --strip-debug".split(' ');
    cmd!(shell, "ld {merge...} {keep...} {library} -o {code}").quiet().run()?;

    let interface = Interface::new(&roots, &optional - &roots);
    let renames = format_options("--redefine-sym", &interface.format_renames());
    cmd!(shell, "objcopy --remove-section=.llvm* {renames...} {code}").quiet().run()?;
    assemble(shell, &interface.format_glue(&roots), &glue)?;
    let aliases = format_options("--defsym", &interface.format_aliases());
    cmd!(shell, "ld --relocatable {code} {glue} {aliases...} -o {merged}").quiet().run()?;
    let weaken = format_options("--weaken-symbol", &interface.interceptors);
    let export = format_options("--keep-global-symbol", &interface.exports);
    cmd!(shell, "objcopy {weaken...} {export...} {merged}").quiet().run()?;

    // An executable starts the runtime before any library's constructor.
    let entry = format!(".section .preinit_array,\"aw\"\n.balign 8\n.quad {start_symbol}\n");
    assemble(shell, &format!("{entry}.globl {NAMES}\n"), &start)?;
    cmd!(shell, "ld --relocatable {merged} {start} -o runtime/{name}.o").quiet().run()?;
    let localize = format_options("--localize-symbol", interface.overridable_interceptors());
    cmd!(shell, "objcopy {localize...} runtime/{name}.o").quiet().run()?;
    assemble(shell, &interface.format_names(), format!("runtime/{name}-names.o").as_ref())?;
    let wrapped = interface.interceptors.iter().filter(|name| interface.is_wrapped(name));
    let wraps = wrapped.map(|name| format!("--wrap={name} --undefined={name}\n"));
    shell.write_file(format!("runtime/{name}.wraps"), String::from_iter(wraps))?;
    shell.write_file(
        format!("runtime/{name}.exports"),
        Vec::from_iter(interface.exports).join("\n"),
    )?;

    // `-z defs` also shows now what would otherwise fail when a program links.
    let shared = format!("libprustsan-{name}.so");
    let flags = format!("-Wl,-z,defs,-z,now,-z,nodelete,-init,{start_symbol},-soname,{shared}");
    cmd!(shell, "llvm/bin/clang -shared {flags} {merged} -lm -o runtime/{shared}").quiet().run()?;
    Ok(())
}

/// Writes `runtime/leak.{o,exports}`. A program that links it runs the address runtime for leaks alone.
pub fn write_leak_marker(shell: &Shell) -> Result<()> {
    let text = format_trampoline(".globl", leak_only_symbol!(), RETURN_INSTRUCTION);
    assemble(shell, &text, "runtime/leak.o".as_ref())?;
    Ok(shell.write_file("runtime/leak.exports", leak_only_symbol!())?)
}

/// The symbols that a runtime's source names itself, as opposed to those that rustc names.
fn read_root_symbols(shell: &Shell, library: &Path) -> Result<SymbolSet> {
    let scratch = shell.create_temp_dir()?;
    let own_members = scratch.path().join("own.a");
    shell.copy_file(library, &own_members)?;
    let members = cmd!(shell, "ar t {library}").read()?;
    let foreign = members.lines().filter(|member| !member.starts_with("prustsan_"));
    cmd!(shell, "ar {BFD_OPTION} dS {own_members} {foreign...}").quiet().run()?;
    let is_internal = |name: &str| {
        ["_R", "_ZN", "rust_", "prustsan_"].iter().any(|prefix| name.starts_with(prefix))
            || name.contains('.')
    };
    Ok(read_defined_symbols(shell, &own_members)?
        .into_iter()
        .filter(|name| !is_internal(name))
        .collect())
}

fn assemble(shell: &Shell, text: &str, object: &Path) -> Result<()> {
    Ok(cmd!(shell, "as --noexecstack -o {object}").stdin(text).quiet().run()?)
}

/// The names of a runtime, as programs will see them.
struct Interface {
    interceptors: SymbolSet,
    hooks: SymbolSet,
    no_ops: SymbolSet,
    exports: SymbolSet,
}

impl Interface {
    fn new(defined: &SymbolSet, no_ops: SymbolSet) -> Interface {
        let stripped = |prefix| -> SymbolSet {
            defined.iter().filter_map(|name| Some(name.strip_prefix(prefix)?.to_owned())).collect()
        };
        let (interceptors, hooks) = (stripped(WRAP), stripped(WEAK));
        let is_plain = |name: &&String| {
            ![WRAP, WEAK, EARLY, UNRESOLVED].iter().any(|prefix| name.starts_with(prefix))
        };
        let plain = defined.iter().filter(is_plain).chain(&no_ops);
        let chained = interceptors.iter().map(|name| format!("{CHAINED}{name}"));
        let exports = plain.chain(&interceptors).chain(&hooks).cloned().chain(chained).collect();
        Interface { interceptors, hooks, no_ops, exports }
    }

    /// The interceptors that a function in one of a program's archives overrides.
    fn overridable_interceptors(&self) -> impl Iterator<Item = &String> {
        self.interceptors.iter().filter(|name| {
            !name.starts_with('_') && !ALLOCATOR.contains(&name.as_str()) || self.is_wrapped(name)
        })
    }

    /// Whether an interceptor has a second form, for a function that is linked statically.
    fn is_wrapped(&self, name: &str) -> bool {
        self.hooks.contains(&format!("__wrap_{name}"))
    }

    /// The assembly that gives those their names.
    fn format_names(&self) -> String {
        let jumps = self.overridable_interceptors().map(|name| {
            format_trampoline(".weak", name, &format_jump(&format!("{CHAINED}{name}")))
        });
        format!(".data\n.globl {NAMES}\n{NAMES}:\n{}", String::from_iter(jumps))
    }

    fn format_aliases(&self) -> Vec<String> {
        self.interceptors.iter().map(|name| format!("{CHAINED}{name}={name}")).collect()
    }

    fn format_renames(&self) -> Vec<String> {
        let uses = self.interceptors.iter().map(|name| format!("{name}={REAL}{name}"));
        uses.chain(self.interceptors.iter().map(|name| format!("{WRAP}{name}={name}"))).collect()
    }

    /// The assembly for the table of `{slot, name}` entries, its trampolines, and the hooks.
    fn format_glue(&self, defined: &SymbolSet) -> String {
        let mut table = String::new();
        let mut code = String::new();
        for name in &self.interceptors {
            let early = format!("{EARLY}{name}");
            let initial = if defined.contains(&early) { &early } else { UNRESOLVED };
            table += &format!(".Lslot_{name}: .quad {initial}, .Lname_{name}\n");
            code += &format!(".section .rodata\n.Lname_{name}: .asciz \"{name}\"\n");
            let jump = format_indirect_jump(&format!(".Lslot_{name}"));
            code += &format_trampoline(".globl", &format!("{REAL}{name}"), &jump);
        }
        // Not a renaming: LLVM folds equal functions, and a program's hook must replace no other.
        for name in &self.hooks {
            code += &format_trampoline(".weak", name, &format_jump(&format!("{WEAK}{name}")));
        }
        code += ".text\n";
        code.extend(
            self.no_ops
                .iter()
                .map(|name| format!(".globl {name}\n.type {name},@function\n{name}:\n")),
        );
        code += &format!("{RETURN_INSTRUCTION}\n");
        format!(
            ".data\n.balign 16\n.globl {REAL}begin, {REAL}end\n\
             {REAL}begin:\n{table}{REAL}end:\n{code}"
        )
    }
}

fn format_trampoline(binding: &str, name: &str, jump: &str) -> String {
    format!(
        ".text\n.balign 8\n{binding} {name}\n.type {name},@function\n\
         {name}: .cfi_startproc\n{jump}\n.cfi_endproc\n.size {name},.-{name}\n"
    )
}
