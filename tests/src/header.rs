//! The comment that opens a test program.
//!
//! | Line | Meaning |
//! |---|---|
//! | `mode: address thread` | the modes to run in, at -O0 and -O2 |
//! | `expect: TEXT` | a failing exit and this text on stderr; `clean` is exit 0 and silence |
//! | `check: TEXT` | more text for stderr; repeatable, in order |
//! | `flags: -pthread` | compiler flags |
//! | `env: NAME=VALUE` | repeatable |
//! | `cases: a b` | one run for each word, which is its argument |
//! | `library: -DX` | also build the file with `-shared -fPIC -DLIBRARY -DX`, as `$TEST_LIBRARY` |
//! | `exclusive: REASON` | keep a clean program out of the modes that it does not name |
//! | `separate: REASON` | keep an address or thread program out of the mode `address-thread` |
//! | `why: SENTENCE` | what the test is for; it may continue on further lines |
//!
//! `expect thread:` overrides `expect:` in one mode, and `check`, `flags` and `env` can be limited
//! to a mode likewise. In `flags`, `library` and `env`, `%dir` is the program's directory.
//!
//! An address or thread program also runs in `address-thread` at -O2, where it must give the report of
//! the first of those two modes that expects one.

use anyhow::{Context, Result, bail, ensure};
use prustsan_abi::Mode;

const KEYS: [&str; 10] =
    ["mode", "expect", "check", "flags", "env", "cases", "library", "exclusive", "separate", "why"];

const PARTS: [Mode; 2] = [Mode::Address, Mode::Thread];

pub const CLEAN: &str = "clean";

struct Line {
    key: &'static str,
    mode: Option<Mode>,
    value: String,
}

pub struct Header {
    lines: Vec<Line>,
    pub modes: Vec<Mode>,
    /// A correct program is correct in every mode, unless it uses one's interface or options.
    pub runs_in_every_mode: bool,
}

impl Header {
    pub fn parse(source: &str) -> Result<Header> {
        let mut lines: Vec<Line> = Vec::new();
        for text in source.lines().map_while(|line| line.strip_prefix("//")) {
            match Line::parse(text) {
                Some(line) => lines.push(line),
                None if lines.last().is_some_and(|line| line.key == "why") => {}
                None => bail!("unknown header line `//{text}`"),
            }
        }
        let mut header = Header { lines, modes: Vec::new(), runs_in_every_mode: false };
        header.modes = (header.lines.iter().filter(|line| line.key == "mode"))
            .flat_map(|line| line.value.split_whitespace())
            .map(|name| Mode::from_name(name).with_context(|| format!("unknown mode `{name}`")))
            .collect::<Result<_>>()?;
        ensure!(!header.modes.is_empty(), "the header names no mode");
        header.runs_in_every_mode = !source.contains("<sanitizer/")
            && !source.contains("san_")
            && header.lines.iter().all(|line| match line.key {
                "expect" => line.value == CLEAN && line.mode.is_none(),
                "env" => !line.value.contains("SAN_OPTIONS="),
                "flags" => !line.value.contains("-fsanitize"),
                key => key != "exclusive",
            });
        Ok(header)
    }

    /// The optimization levels at which the program runs in `mode`.
    pub fn list_levels(&self, mode: Mode) -> &'static [&'static str] {
        let is_implied = match mode {
            Mode::AddressThread if self.values("separate", mode).next().is_some() => false,
            Mode::AddressThread if PARTS.iter().any(|part| self.modes.contains(part)) => true,
            _ => self.runs_in_every_mode,
        };
        match self.modes.contains(&mode) {
            true => &["O0", "O2"],
            false if is_implied => &["O2"],
            false => &[],
        }
    }

    /// Whether the program is written for thread mode alone, and so need not free its blocks.
    pub fn may_leak(&self) -> bool {
        !self.runs_in_every_mode
            && self.modes.iter().all(|it| it.memory_mode() != Some(Mode::Address))
    }

    /// The mode whose lines apply in `mode`.
    fn resolve_mode(&self, mode: Mode) -> Mode {
        if mode != Mode::AddressThread || self.modes.contains(&mode) {
            return mode;
        }
        let named = PARTS.into_iter().filter(|part| self.modes.contains(part));
        named.min_by_key(|&part| self.expectation(part).is_ok_and(|it| it == CLEAN)).unwrap_or(mode)
    }

    pub fn values(&self, key: &'static str, mode: Mode) -> impl Iterator<Item = &str> {
        let mode = self.resolve_mode(mode);
        let applies = move |line: &&Line| line.key == key && line.mode.is_none_or(|it| it == mode);
        self.lines.iter().filter(applies).map(|line| line.value.as_str())
    }

    pub fn words(&self, key: &'static str, mode: Mode) -> impl Iterator<Item = &str> {
        self.values(key, mode).flat_map(str::split_whitespace)
    }

    pub fn expectation(&self, mode: Mode) -> Result<&str> {
        let mode = self.resolve_mode(mode);
        let find = |mode| self.lines.iter().find(|line| line.key == "expect" && line.mode == mode);
        Ok(&find(Some(mode)).or(find(None)).context("the header has no `expect:` line")?.value)
    }
}

impl Line {
    fn parse(text: &str) -> Option<Line> {
        let (label, value) = text.split_once(':')?;
        let (key, mode) = match label.trim().split_once(' ') {
            Some((key, mode)) => (key, Some(Mode::from_name(mode)?)),
            None => (label.trim(), None),
        };
        let key = KEYS.into_iter().find(|known| *known == key)?;
        Some(Line { key, mode, value: value.trim().to_owned() })
    }
}
