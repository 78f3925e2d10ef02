//! Applies `name=value` pairs to the options.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use prustsan_abi::Mode;
use prustsan_platform::file;

use super::syntax::{Pair, Pairs, escape_text};
use super::value::parse_integer;
use super::{Handling, Options, Text, expand_path, ignored};
use crate::sources::{Source, SourceTool, is_shared_with_ubsan};
use crate::spelling;

pub struct Reader {
    mode: Mode,
    options: Options,
    warnings: Vec<String>,
    /// Warnings that are shown only if `verbosity`, which a later option may set, is above 0.
    verbose_warnings: Vec<String>,
    includes: usize,
    /// Whether the last `exitcode` was a 0 that applies to leaks alone.
    tolerates_leaks: bool,
}

impl Reader {
    pub fn new(mode: Mode) -> Reader {
        let options = Options::defaults(mode);
        let (warnings, verbose_warnings) = (Vec::new(), Vec::new());
        Reader { mode, options, warnings, verbose_warnings, includes: 0, tolerates_leaks: false }
    }

    /// A failure is a message that says where and why.
    pub fn read(&mut self, source: Source, text: Text) -> Result<(), String> {
        let mut pairs = Pairs::new(text);
        while let Some(pair) = pairs.next() {
            let location = || match source.is_file {
                true => format!("{}:{}", source.name, pairs.line()),
                false => source.name.into(),
            };
            pair.and_then(|pair| self.apply(source, pair, &location))
                .map_err(|reason| format!("{}: {reason}", location()))?;
        }
        Ok(())
    }

    fn apply(
        &mut self,
        source: Source,
        Pair { name, value }: Pair<'static>,
        location: &dyn Fn() -> String,
    ) -> Result<(), String> {
        let name = match name {
            "include" | "include_if_exists" => {
                let path = expand_path(value);
                let is_selected = !path.is_empty() && (name == "include" || file::exists(&path));
                return if is_selected { self.include(source, &path) } else { Ok(()) };
            }
            "suppressions" if source.tool == SourceTool::Leak => "leak_suppressions",
            "exitcode" => {
                self.tolerates_leaks =
                    source.tool == SourceTool::Leak && parse_integer(value) == Some(0);
                if self.tolerates_leaks {
                    return Ok(());
                }
                name
            }
            _ => name,
        };
        let mut fields = self.options.fields();
        if let Some(field) = fields.iter_mut().find(|field| field.name == name) {
            if !source.tool.governs(field.group, self.mode)
                || source.tool == SourceTool::Ubsan
                    && !is_shared_with_ubsan(name, field.group, value)
            {
                return Ok(());
            }
            let Err(expected) = field.value.set(value) else { return Ok(()) };
            let hint = if value.contains(&b';') { "; separate options with ':'" } else { "" };
            let reason = format!("{name} must be {expected}, not {}{hint}", escape_text(value));
            // Stock takes any text as a colour, and does not parse another mode's options.
            if name != "color" && field.group.applies_to(self.mode) {
                return Err(reason);
            }
            self.warnings.push(format!("{}: {reason}", location()));
            return Ok(());
        }
        if let Some(reason) = ignored::get_reason(name) {
            // UBSan's runtime implements some of these itself.
            if source.tool == SourceTool::Ubsan {
                return Ok(());
            }
            // A request for coverage files always gets a warning, since none will be written.
            let needs_warning = name == "coverage" && matches!(value, b"1" | b"true" | b"yes");
            let list = if needs_warning { &mut self.warnings } else { &mut self.verbose_warnings };
            list.push(format!("{}: {name} has no effect, because {reason}", location()));
        } else {
            let known = fields.iter().map(|field| field.name).chain(ignored::names());
            let hint =
                spelling::format_suggestion(name, known.chain(["include", "include_if_exists"]));
            self.warnings.push(format!(
                "{}: unknown option {}{hint}",
                location(),
                escape_text(name.as_bytes())
            ));
        }
        Ok(())
    }

    fn include(&mut self, from: Source, path: &[u8]) -> Result<(), String> {
        const MAX_INCLUDE_DEPTH: usize = 8;
        if self.includes == MAX_INCLUDE_DEPTH {
            return Err(format!(
                "includes nest over {MAX_INCLUDE_DEPTH} deep; does a file include itself?"
            ));
        }
        let text = file::read_text(path)?.leak().as_bytes();
        self.includes += 1;
        self.read(Source { name: &String::from_utf8_lossy(path), is_file: true, ..from }, text)?;
        self.includes -= 1;
        Ok(())
    }

    /// The options, with what one implies of another, and the warnings about them.
    pub fn finish(mut self) -> (Options, Vec<String>) {
        let options = &mut self.options;
        options.fail_on_leaks &= !self.tolerates_leaks;
        for (name, value, limit) in [
            ("malloc_context_size", &mut options.malloc_context_size, 1 << 16),
            ("redzone", &mut options.redzone, 1 << 30),
        ] {
            if *value > limit {
                self.warnings.push(format!("{name}={value} is too large; using {limit}"));
                *value = limit;
            }
        }
        options.check_initialization_order |= options.strict_init_order;
        for handling in [
            &mut options.handle_segv,
            &mut options.handle_sigbus,
            &mut options.handle_sigfpe,
            &mut options.handle_sigill,
            &mut options.handle_abort,
            &mut options.handle_sigtrap,
        ] {
            if *handling == Handling::Yes && !options.allow_user_segv_handler {
                *handling = Handling::Exclusive;
            }
        }
        if options.verbosity > 0 {
            self.warnings.append(&mut self.verbose_warnings);
        }
        (self.options, self.warnings)
    }
}
