//! Reads `printf` and `scanf` formats as glibc does, to find the memory that their arguments name.
//!
//! A conversion whose arguments are not known ends the walk.

pub mod print;
mod registered;
pub mod scan;
#[cfg(test)]
mod tests;

pub use prustsan_platform::arch::variadic::{ArgumentClass, Arguments};
/// The highest argument number that glibc promises to take, as in `%4096$d`.
const MAX_POSITION: usize = 4096;

/// A length modifier.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Length {
    Char,
    Short,
    Default,
    Long,
    LongLong,
}

impl Length {
    fn integer_size(self) -> usize {
        match self {
            Length::Char => 1,
            Length::Short => 2,
            Length::Default => 4,
            Length::Long | Length::LongLong => 8,
        }
    }

    fn is_wide(self) -> bool {
        matches!(self, Length::Long | Length::LongLong)
    }
}

/// What is left of a format, narrow or wide.
#[derive(Clone, Copy)]
struct Cursor<'a, C>(&'a [C]);

impl<C: Copy + Into<i32>> Cursor<'_, C> {
    /// The next character: 0 at the end, and 0xff for any that is not ASCII.
    #[inline(always)]
    fn peek(&self) -> u8 {
        self.0.first().map_or(0, |&next| u8::try_from(next.into()).unwrap_or(u8::MAX))
    }

    #[inline(always)]
    fn take(&mut self) -> u8 {
        let next = self.peek();
        self.0 = self.0.get(1..).unwrap_or_default();
        next
    }

    #[inline(always)]
    fn accept(&mut self, expected: u8) -> bool {
        let found = self.peek() == expected;
        if found {
            self.take();
        }
        found
    }

    #[inline(always)]
    fn skip_past(&mut self, expected: u8) -> Option<()> {
        let index = self
            .0
            .iter()
            .position(|&next| Into::<i32>::into(next) == Into::<i32>::into(expected))?;
        self.0 = &self.0[index + 1..];
        Some(())
    }

    #[inline(always)]
    fn parse_number(&mut self) -> Option<usize> {
        let mut number = None;
        while self.peek().is_ascii_digit() {
            let tens = number.unwrap_or(0_usize).saturating_mul(10);
            number = Some(tens.saturating_add(usize::from(self.take() - b'0')));
        }
        number
    }

    /// The index of the argument that `N$` names.
    #[inline(always)]
    fn parse_position(&mut self) -> Option<usize> {
        let mut ahead = *self;
        let index = ahead.parse_number()?.checked_sub(1)?;
        ahead.accept(b'$').then(|| *self = ahead).and(Some(index))
    }

    #[inline(always)]
    fn parse_length(&mut self) -> Length {
        let mut ahead = *self;
        let length = match ahead.take() {
            b'h' if ahead.accept(b'h') => Length::Char,
            b'h' => Length::Short,
            b'l' if ahead.accept(b'l') => Length::LongLong,
            b'l' | b'j' | b'z' | b'Z' | b't' => Length::Long,
            b'L' | b'q' => Length::LongLong,
            b'w' => match (ahead.accept(b'f'), ahead.parse_number()) {
                (_, Some(8)) => Length::Char,
                (false, Some(16)) => Length::Short,
                (false, Some(32)) => Length::Default,
                _ => Length::Long,
            },
            _ => return Length::Default,
        };
        *self = ahead;
        length
    }
}
