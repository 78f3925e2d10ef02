//! `scanf` formats.

use super::{ArgumentClass, Arguments, Cursor, Length, MAX_POSITION};

/// What a conversion stored where its argument points.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stored {
    Bytes(usize),
    Text,
    WideText,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// `%as` allocates a string, as `%ms` does.
    Gnu,
    /// `%a` is always a number.
    Iso,
}

struct Conversion {
    index: Option<usize>,
    /// `None` if it takes no argument.
    stored: Option<Stored>,
    /// Whether the call's result counts it.
    is_counted: bool,
}

impl<C: Copy + Into<i32>> Cursor<'_, C> {
    fn parse_allocation_flag(&mut self, dialect: Dialect) -> bool {
        let mut ahead = *self;
        ahead.take();
        let before_string = matches!(ahead.peek(), b's' | b'S' | b'[');
        self.accept(b'm') || (dialect == Dialect::Gnu && before_string && self.accept(b'a'))
    }

    fn scan_conversion(&mut self, dialect: Dialect) -> Option<Conversion> {
        self.skip_past(b'%')?;
        let index = self.parse_position();
        let mut is_suppressed = false;
        while matches!(self.peek(), b'*' | b'\'' | b'I') {
            is_suppressed |= self.take() == b'*';
        }
        let width = self.parse_number().unwrap_or(1).max(1);
        let allocates = self.parse_allocation_flag(dialect);
        let length = self.parse_length();
        let letter = self.take();
        if letter == b'[' {
            // The set's first member may be a bracket.
            self.accept(b'^');
            self.take();
            self.skip_past(b']')?;
        }
        let stored = match letter {
            b'%' => return Some(Conversion { index, stored: None, is_counted: false }),
            b'p' => Stored::Bytes(size_of::<usize>()),
            b'c' | b'C' | b's' | b'S' | b'[' if allocates => Stored::Bytes(size_of::<usize>()),
            b'c' if !length.is_wide() => Stored::Bytes(width),
            b'c' | b'C' => Stored::Bytes(width.saturating_mul(size_of::<libc::wchar_t>())),
            b's' | b'[' if !length.is_wide() => Stored::Text,
            b's' | b'S' | b'[' => Stored::WideText,
            b'd' | b'i' | b'o' | b'u' | b'x' | b'X' | b'b' | b'n' => {
                Stored::Bytes(length.integer_size())
            }
            b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G' => Stored::Bytes(match length {
                Length::LongLong => 16,
                Length::Long => 8,
                _ => 4,
            }),
            _ => return None,
        };
        let is_counted = !is_suppressed && letter != b'n';
        Some(Conversion { index, stored: (!is_suppressed).then_some(stored), is_counted })
    }
}

/// Visits each address at which scanning `format` stored something, given that the call returned
/// `assigned`.
///
/// # Safety
/// `arguments` are those that `format` asks for.
pub unsafe fn walk<C: Copy + Into<i32>>(
    format: &[C],
    dialect: Dialect,
    mut assigned: usize,
    mut arguments: impl Arguments,
    mut visit: impl FnMut(usize, Stored),
) {
    let mut cursor = Cursor(format);
    let all = arguments;
    while let Some(conversion) = cursor.scan_conversion(dialect) {
        if conversion.is_counted {
            let Some(left) = assigned.checked_sub(1) else { return };
            assigned = left;
        }
        let Some(stored) = conversion.stored else { continue };
        let address = match conversion.index {
            None => arguments.next(ArgumentClass::Word),
            Some(MAX_POSITION..) => return,
            Some(index) => {
                let mut arguments = all;
                (0..=index).fold(0, |_, _| arguments.next(ArgumentClass::Word))
            }
        };
        visit(address, stored);
    }
}
