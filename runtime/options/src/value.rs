//! The types of options, and how each is written.

use alloc::string::{String, ToString};
use core::num::IntErrorKind;

/// A path or other text, as the user gave it.
pub type Text = &'static [u8];

pub trait Value {
    /// On failure, says what was expected.
    fn set(&mut self, text: Text) -> Result<(), &'static str>;
    fn show(&self) -> String;
}

impl Value for Text {
    fn set(&mut self, text: Text) -> Result<(), &'static str> {
        *self = text;
        Ok(())
    }

    fn show(&self) -> String {
        String::from_utf8_lossy(self).into_owned()
    }
}

/// As in stock, no text is 0, and a number saturates at 64 bits.
pub fn parse_integer(text: &[u8]) -> Option<i128> {
    let text = str::from_utf8(text).ok()?.trim_ascii_start();
    let number = match text.strip_prefix("0x") {
        Some(digits) => i128::from_str_radix(digits, 16),
        None if text.is_empty() => Ok(0),
        None => text.parse(),
    };
    let number = number.or_else(|error| match error.kind() {
        IntErrorKind::PosOverflow => Ok(i128::MAX),
        IntErrorKind::NegOverflow => Ok(i128::MIN),
        _ => Err(error),
    });
    Some(number.ok()?.clamp(i64::MIN.into(), u64::MAX.into()))
}

macro_rules! integers {
    ($($type:ty: $convert:expr,)*) => {$(
        impl Value for $type {
            fn set(&mut self, text: Text) -> Result<(), &'static str> {
                *self = parse_integer(text).map($convert).ok_or("a whole number")?;
                Ok(())
            }

            fn show(&self) -> String {
                self.to_string()
            }
        }
    )*};
}

// As in stock, a number that does not fit wraps, so a size of -1 is no limit. `u32` is for counts
// and durations that are signed in stock, where a negative one means none.
integers! {
    u8: |number| number as u8,
    i32: |number| number as i32,
    u32: |number| number.clamp(0, u32::MAX.into()) as u32,
    u64: |number| number as u64,
    usize: |number| number as usize,
}

/// A type whose values are words. The first word for a value is the one shown.
macro_rules! words {
    ($type:ty, $expected:literal, $($value:expr => $first:literal $(| $other:literal)*,)*) => {
        impl Value for $type {
            fn set(&mut self, text: Text) -> Result<(), &'static str> {
                let is = |word: &str| text.eq_ignore_ascii_case(word.as_bytes());
                *self = $(if is($first) $(|| is($other))* { $value } else)* {
                    return Err($expected);
                };
                Ok(())
            }

            fn show(&self) -> String {
                $(if *self == $value { $first } else)* { unreachable!() }.into()
            }
        }
    };
}

words! { bool, "0, 1, false or true",
    false => "false" | "0" | "no" | "off",
    true => "true" | "1" | "yes" | "on",
}

/// Whether the runtime reports a fatal signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handling {
    No,
    /// Until the program sets a handler of its own.
    Yes,
    /// The program cannot replace the handler.
    Exclusive,
}

words! { Handling, "0, 1 or 2",
    Handling::No => "0" | "no" | "false",
    Handling::Yes => "1" | "yes" | "true",
    Handling::Exclusive => "2" | "exclusive",
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Color {
    Auto,
    Always,
    Never,
}

words! { Color, "auto, always or never",
    Color::Auto => "auto",
    Color::Always => "always" | "1" | "true" | "yes",
    Color::Never => "never" | "0" | "false" | "no",
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogFormat {
    Text,
    Json,
    Sarif,
}

words! { LogFormat, "text, json or sarif",
    LogFormat::Text => "text",
    LogFormat::Json => "json" | "jsonl",
    LogFormat::Sarif => "sarif",
}

/// A signal that programs send to each other, by its number on Linux, or 0 for none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signal(pub i32);

words! { Signal, "SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGTERM or 0",
    Signal(0) => "0" | "",
    Signal(1) => "SIGHUP" | "HUP" | "1",
    Signal(2) => "SIGINT" | "INT" | "2",
    Signal(3) => "SIGQUIT" | "QUIT" | "3",
    Signal(10) => "SIGUSR1" | "USR1" | "10",
    Signal(12) => "SIGUSR2" | "USR2" | "12",
    Signal(15) => "SIGTERM" | "TERM" | "15",
}

/// A way to delay a thread. The amounts are not zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delay {
    /// With a number of iterations.
    Spin(u32),
    Yield,
    /// With a number of microseconds.
    Sleep(u32),
}

impl Value for Delay {
    fn set(&mut self, text: Text) -> Result<(), &'static str> {
        let parse_amount = |prefix: &[u8]| {
            u32::try_from(parse_integer(text.strip_prefix(prefix)?)?).ok().filter(|&it| it > 0)
        };
        *self = (text == b"yield")
            .then_some(Delay::Yield)
            .or_else(|| parse_amount(b"spin=").map(Delay::Spin))
            .or_else(|| parse_amount(b"sleep_us=").map(Delay::Sleep))
            .ok_or("spin=N, yield or sleep_us=N, with N above 0")?;
        Ok(())
    }

    fn show(&self) -> String {
        match self {
            Delay::Spin(count) => alloc::format!("spin={count}"),
            Delay::Yield => "yield".into(),
            Delay::Sleep(microseconds) => alloc::format!("sleep_us={microseconds}"),
        }
    }
}
