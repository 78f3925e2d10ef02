//! Splits option text into `name=value` pairs.
//!
//! Colons, commas and white space separate pairs. A value that holds any is quoted with `'` or `"`.
//! A `#` where a name would start opens a comment.

use alloc::format;
use alloc::string::String;

#[derive(Debug, PartialEq, Eq)]
pub struct Pair<'a> {
    pub name: &'a str,
    pub value: &'a [u8],
}

pub struct Pairs<'a> {
    text: &'a [u8],
    rest: &'a [u8],
    /// Where the last pair began.
    start: usize,
}

fn is_separator(byte: u8) -> bool {
    matches!(byte, b':' | b',') || byte.is_ascii_whitespace()
}

fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

/// Quotes `text` for a message, with invisible characters escaped.
pub fn escape_text(text: &[u8]) -> String {
    let text = String::from_utf8_lossy(text);
    format!("'{}'", text[..text.floor_char_boundary(200)].escape_debug())
}

impl<'a> Pairs<'a> {
    pub fn new(text: &'a [u8]) -> Pairs<'a> {
        Pairs { text, rest: text, start: 0 }
    }

    /// The line of the last pair or error.
    pub fn line(&self) -> usize {
        self.text[..self.start].split(|&byte| byte == b'\n').count()
    }

    fn peek_while(&self, is_selected: impl Fn(u8) -> bool) -> &'a [u8] {
        self.rest.split(|&byte| !is_selected(byte)).next().unwrap_or_default()
    }

    fn take_while(&mut self, is_selected: impl Fn(u8) -> bool) -> &'a [u8] {
        let taken = self.peek_while(is_selected);
        self.rest = &self.rest[taken.len()..];
        taken
    }

    fn take(&mut self, byte: u8) -> bool {
        self.rest.strip_prefix(&[byte]).map(|rest| self.rest = rest).is_some()
    }

    fn parse_pair(&mut self) -> Result<Pair<'a>, String> {
        let word = self.peek_while(|byte| !is_separator(byte));
        let name = self.take_while(|byte| !is_separator(byte) && byte != b'=');
        self.take_while(is_blank);
        if !self.take(b'=') {
            return Err(format!("expected name=value, but found {}", escape_text(word)));
        }
        let name = str::from_utf8(name).unwrap_or("\u{fffd}");
        let value = self
            .parse_value()
            .ok_or_else(|| format!("the value of {name} lacks its last quote"))?;
        Ok(Pair { name, value })
    }

    fn parse_value(&mut self) -> Option<&'a [u8]> {
        let is_spaced = !self.take_while(is_blank).is_empty();
        if let Some(quote) = b"\"'".iter().copied().find(|&quote| self.take(quote)) {
            let value = self.take_while(|byte| byte != quote);
            return self.take(quote).then_some(value);
        }
        // In `a= b=1` the value is empty, and in `a= 1` it is not.
        let word = self.peek_while(|byte| !is_separator(byte));
        if is_spaced && (word.contains(&b'=') || word.starts_with(b"#")) {
            return Some(b"");
        }
        Some(self.take_while(|byte| !is_separator(byte)))
    }
}

impl<'a> Iterator for Pairs<'a> {
    type Item = Result<Pair<'a>, String>;

    fn next(&mut self) -> Option<Self::Item> {
        self.take_while(is_separator);
        while self.take(b'#') {
            self.take_while(|byte| byte != b'\n');
            self.take_while(is_separator);
        }
        self.start = self.text.len() - self.rest.len();
        (!self.rest.is_empty()).then(|| self.parse_pair().inspect_err(|_| self.rest = b""))
    }
}
