//! The text of a suppression file: `kind:pattern` on each line.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use crate::spelling;

/// What a suppression applies to: the word before its colon.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    InterceptorName,
    InterceptorViaFunction,
    InterceptorViaLibrary,
    OdrViolation,
    AllocDeallocMismatch,
    Leak,
    /// This and the following are thread mode's.
    Race,
    RaceTop,
    Mutex,
    Thread,
    Signal,
    Deadlock,
    CalledFromLibrary,
}

const KINDS: [(Kind, &str); 13] = [
    (Kind::InterceptorName, "interceptor_name"),
    (Kind::InterceptorViaFunction, "interceptor_via_fun"),
    (Kind::InterceptorViaLibrary, "interceptor_via_lib"),
    (Kind::OdrViolation, "odr_violation"),
    (Kind::AllocDeallocMismatch, "alloc_dealloc_mismatch"),
    (Kind::Leak, "leak"),
    (Kind::Race, "race"),
    (Kind::RaceTop, "race_top"),
    (Kind::Mutex, "mutex"),
    (Kind::Thread, "thread"),
    (Kind::Signal, "signal"),
    (Kind::Deadlock, "deadlock"),
    (Kind::CalledFromLibrary, "called_from_lib"),
];

impl Kind {
    pub fn is_for_thread_tool(self) -> bool {
        self as usize >= Kind::Race as usize
    }

    pub fn keyword(self) -> &'static str {
        KINDS[self as usize].1
    }
}

/// Matches anywhere in a name. `*` is any text, and `^` and `$` tie it to the start and the end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern(pub String);

impl Pattern {
    pub fn matches(&self, mut name: &str) -> bool {
        if name.is_empty() {
            return false;
        }
        let body = self.0.strip_prefix('^').unwrap_or(&self.0);
        let body = body.strip_suffix('$').unwrap_or(body);
        let mut pieces = body.split('*');
        if self.0.starts_with('^') {
            let Some(rest) = pieces.next().and_then(|first| name.strip_prefix(first)) else {
                return false;
            };
            name = rest;
        }
        if self.0.ends_with('$') {
            let Some(last) = pieces.next_back() else { return name.is_empty() };
            let Some(rest) = name.strip_suffix(last) else { return false };
            name = rest;
        }
        pieces.try_fold(name, |rest, piece| Some(rest.split_once(piece)?.1)).is_some()
    }
}

/// A failure is a message that starts with `source` and the line.
pub fn parse(source: &str, text: &str) -> Result<Vec<(Kind, Pattern)>, String> {
    let lines = (1..).zip(text.lines().map(strip_comment)).filter(|(_, line)| !line.is_empty());
    lines
        .map(|(number, line)| {
            parse_entry(line).map_err(|reason| format!("{source}:{number}: {reason}"))
        })
        .collect()
}

/// A `#` within a word belongs to a name such as `{lambda()#1}`.
fn strip_comment(line: &str) -> &str {
    let opens_comment = |&at: &usize| at == 0 || line[..at].ends_with(char::is_whitespace);
    let end = line.match_indices('#').map(|(at, _)| at).find(opens_comment);
    line[..end.unwrap_or(line.len())].trim()
}

fn parse_entry(line: &str) -> Result<(Kind, Pattern), String> {
    if line.contains(char::REPLACEMENT_CHARACTER) {
        return Err("this line is not UTF-8; save it as UTF-8".into());
    }
    let Some((word, pattern)) = line.split_once(':') else {
        return Err(format!("expected kind:pattern, but found '{}'", line.escape_debug()));
    };
    let (word, pattern) = (word.trim(), pattern.trim());
    let Some((kind, _)) = KINDS.iter().find(|(_, known)| word.eq_ignore_ascii_case(known)) else {
        let hint = spelling::format_suggestion(word, KINDS.iter().map(|(_, known)| *known));
        return Err(format!("unknown kind of suppression '{}'{hint}", word.escape_debug()));
    };
    if pattern.is_empty() {
        return Err(format!("nothing follows '{word}:'; write '{word}:*' to match everything"));
    }
    Ok((*kind, Pattern(pattern.into())))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::mutate;

    #[test]
    fn ignores_comments_and_whitespace() {
        let expected = [(Kind::Leak, "a::b(int, int)"), (Kind::RaceTop, "{lambda()#1}")];
        let expected = expected.map(|(kind, pattern)| (kind, Pattern(pattern.into())));
        for text in [
            "leak:a::b(int, int)\nrace_top:{lambda()#1}",
            "# why\r\n\r\n  Leak : a::b(int, int)\t# ours\r\nrace_top:\u{a0}{lambda()#1} \r\n #\r\n",
        ] {
            assert_eq!(parse("file", text).unwrap(), expected);
        }
    }

    #[test]
    fn error_names_invalid_line() {
        for (text, message) in [
            ("\nleek:x", "file:2: unknown kind of suppression 'leek'; did you mean 'leak'?"),
            ("leak x", "file:1: expected kind:pattern, but found 'leak x'"),
            (
                "#\n#\nrace: # x",
                "file:3: nothing follows 'race:'; write 'race:*' to match everything",
            ),
            ("leak:caf\u{fffd}", "file:1: this line is not UTF-8; save it as UTF-8"),
        ] {
            assert_eq!(parse("file", text).unwrap_err(), message);
        }
    }

    #[test]
    fn kind_table_is_in_enum_order() {
        assert!(KINDS.iter().all(|(kind, word)| kind.keyword() == *word));
    }

    /// Whether all of `name` matches `pattern`, by trying every length for each star.
    fn matches_by_backtracking(pattern: &str, name: &str) -> bool {
        match pattern.split_once('*') {
            None => pattern == name,
            Some((first, rest)) => name.strip_prefix(first).is_some_and(|name| {
                (0..=name.len()).any(|skipped| matches_by_backtracking(rest, &name[skipped..]))
            }),
        }
    }

    #[test]
    fn patterns_match_reference_matcher() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..20_000 {
            let mut word = |letters: &str| -> String {
                let letters: Vec<char> = letters.chars().collect();
                (0..random.usize(1..6)).map(|_| *random.choice(&letters).unwrap()).collect()
            };
            let (body, name) = (word("ab*"), word("ab"));
            let (start, before) = if random.bool() { ("^", "") } else { ("", "*") };
            let (end, after) = if random.bool() { ("$", "") } else { ("", "*") };
            let pattern = Pattern(format!("{start}{body}{end}"));
            let expected = matches_by_backtracking(&format!("{before}{body}{after}"), &name);
            assert_eq!(pattern.matches(&name), expected, "{pattern:?} on {name}");
        }
    }

    #[test]
    fn mutated_text_parses_or_gives_error() {
        let mut random = fastrand::Rng::with_seed(3);
        let sample = "# é\nleak:^a*é$\r\n race : b::c # d\ncalled_from_lib:e.so\n";
        for _ in 0..20_000 {
            let text =
                String::from_utf8_lossy(&mutate(&mut random, sample.as_bytes())).into_owned();
            match parse("file", &text) {
                Ok(entries) => assert!(entries.iter().all(|(_, pattern)| !pattern.matches(""))),
                Err(message) => assert!(message.starts_with("file:") && !message.contains('\n')),
            }
        }
    }
}
