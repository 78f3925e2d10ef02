//! `printf` formats.

use super::registered::{self, Lookup, MAX_ARGUMENTS, PrintfInfo, flag};
use super::{ArgumentClass, Arguments, Cursor, Length, MAX_POSITION};

/// What a conversion does with the memory that its argument points at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgumentUse {
    /// Prints a string, up to a precision.
    Text(Option<usize>),
    WideText(Option<usize>),
    /// Stores a count in this many bytes.
    Count(usize),
}

/// An argument that a conversion takes: the one at an index, or else the next.
#[derive(Clone, Copy)]
struct Operand {
    index: Option<usize>,
    class: ArgumentClass,
}

/// A conversion as it is written.
struct Specification {
    index: Option<usize>,
    /// Bits of [`flag`].
    flags: u16,
    is_zero_padded: bool,
    width_operand: Option<Operand>,
    width: Option<usize>,
    precision_operand: Option<Operand>,
    precision: Option<usize>,
    /// The character that follows the precision.
    modifier_start: u8,
    length: Length,
    letter: u8,
}

struct Conversion {
    /// The width's, the precision's and the value's, in the order in which they are passed.
    operands: [Option<Operand>; 3],
    /// A precision that is written out.
    precision: Option<usize>,
    length: Length,
    letter: u8,
}

/// The arguments of a registered conversion, whose handler checks its own accesses.
type RegisteredOperands = [Option<Operand>; MAX_ARGUMENTS];

impl<C: Copy + Into<i32>> Cursor<'_, C> {
    #[inline(always)]
    fn parse_star(&mut self) -> Option<Operand> {
        self.accept(b'*')
            .then(|| Operand { index: self.parse_position(), class: ArgumentClass::Word })
    }

    #[inline(always)]
    fn parse_specification(&mut self) -> Option<Specification> {
        self.skip_past(b'%')?;
        let index = self.parse_position();
        let (mut flags, mut is_zero_padded) = (0, false);
        loop {
            match self.peek() {
                b'-' => flags |= flag::LEFT,
                b'+' => flags |= flag::SIGN,
                b' ' => flags |= flag::SPACE,
                b'#' => flags |= flag::ALTERNATE,
                b'\'' => flags |= flag::GROUP,
                b'I' => flags |= flag::LOCAL_DIGITS,
                b'0' => is_zero_padded = true,
                _ => break,
            }
            self.take();
        }
        let (width_operand, width) = (self.parse_star(), self.parse_number());
        let (precision_operand, precision) = match self.accept(b'.') {
            true => (self.parse_star(), self.parse_number().or(Some(0))),
            false => (None, None),
        };
        Some(Specification {
            index,
            flags,
            is_zero_padded,
            width_operand,
            width,
            precision_operand,
            precision,
            modifier_start: self.peek(),
            length: self.parse_length(),
            letter: self.take(),
        })
    }
}

impl Specification {
    #[inline(always)]
    fn to_conversion(&self, class: Option<ArgumentClass>) -> Conversion {
        let value = class.map(|class| Operand { index: self.index, class });
        let operands = [self.width_operand, self.precision_operand, value];
        Conversion { operands, precision: self.precision, length: self.length, letter: self.letter }
    }

    #[inline(always)]
    fn to_standard_conversion(&self) -> Option<Conversion> {
        Some(self.to_conversion(match self.letter {
            b'%' | b'm' => None,
            b'd' | b'i' | b'o' | b'u' | b'x' | b'X' | b'b' | b'B' => Some(ArgumentClass::Word),
            b'c' | b'C' | b's' | b'S' | b'p' | b'n' => Some(ArgumentClass::Word),
            b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G' => match self.length {
                Length::LongLong => Some(ArgumentClass::LongDouble),
                _ => Some(ArgumentClass::Double),
            },
            _ => return None,
        }))
    }

    fn to_info(&self) -> PrintfInfo {
        let length_flags = match self.length {
            Length::Char => flag::CHAR,
            Length::Short => flag::SHORT,
            Length::Default => 0,
            Length::Long => flag::LONG,
            Length::LongLong if self.modifier_start == b'l' => flag::LONG | flag::LONG_DOUBLE,
            Length::LongLong => flag::LONG_DOUBLE,
        };
        let precision = self.precision.filter(|_| self.precision_operand.is_none());
        let is_zero_padded = self.is_zero_padded && self.flags & flag::LEFT == 0;
        PrintfInfo {
            precision: precision.and_then(|precision| precision.try_into().ok()).unwrap_or(-1),
            width: self.width.and_then(|width| width.try_into().ok()).unwrap_or(0),
            letter: self.letter.into(),
            flags: self.flags | length_flags,
            modifiers: 0,
            padding_character: if is_zero_padded { b'0' } else { b' ' }.into(),
        }
    }

    /// As `to_standard_conversion`, but follows the program's registrations.
    fn resolve_conversion(&self) -> Option<(Conversion, RegisteredOperands)> {
        if registered::may_start_modifier(self.modifier_start) {
            return None;
        }
        match registered::look_up(&self.to_info()) {
            Lookup::Standard => Some((self.to_standard_conversion()?, Default::default())),
            Lookup::Registered(classes) => {
                let operands = core::array::from_fn(|offset| {
                    let index = self.index.map(|first| first.saturating_add(offset));
                    Some(Operand { index, class: classes[offset]? })
                });
                Some((self.to_conversion(None), operands))
            }
            Lookup::Opaque => None,
        }
    }
}

impl Conversion {
    /// Fetches the operands in order, and visits the memory that the value names, if any.
    #[inline(always)]
    fn apply(
        &self,
        mut fetch: impl FnMut(Operand) -> usize,
        visit: &mut impl FnMut(usize, ArgumentUse),
    ) {
        let [width, starred, value] = self.operands;
        width.map(&mut fetch);
        // A negative precision is the same as none.
        let precision = starred.map_or(self.precision, |star| (fetch(star) as i32).try_into().ok());
        let Some(address) = value.map(fetch) else { return };
        match self.letter {
            b's' if !self.length.is_wide() => visit(address, ArgumentUse::Text(precision)),
            b's' | b'S' => visit(address, ArgumentUse::WideText(precision)),
            b'n' => visit(address, ArgumentUse::Count(self.length.integer_size())),
            _ => {}
        }
    }
}

/// Visits each address that printing `format` goes through.
///
/// # Safety
/// `arguments` are those that `format` asks for.
#[inline(always)]
pub unsafe fn walk<C: Copy + Into<i32>>(
    format: &[C],
    mut arguments: impl Arguments,
    mut visit: impl FnMut(usize, ArgumentUse),
) {
    if registered::has_entries() {
        return walk_numbered(format, arguments, visit);
    }
    let mut cursor = Cursor(format);
    let all = arguments;
    while let Some(specification) = cursor.parse_specification()
        && let Some(conversion) = specification.to_standard_conversion()
    {
        if conversion.operands.iter().flatten().any(|operand| operand.index.is_some()) {
            return walk_numbered(format, all, visit);
        }
        conversion.apply(|operand| arguments.next(operand.class), &mut visit);
    }
}

/// The general walk, for numbered arguments and registered conversions.
///
/// To reach an argument by number takes the class of each one before it, from all over the format.
#[cold]
#[inline(never)]
unsafe fn walk_numbered<C: Copy + Into<i32>>(
    format: &[C],
    arguments: impl Arguments,
    mut visit: impl FnMut(usize, ArgumentUse),
) {
    let conversions = || {
        let (mut cursor, mut unnumbered) = (Cursor(format), 0..);
        core::iter::from_fn(move || {
            let (mut conversion, mut others) =
                cursor.parse_specification()?.resolve_conversion()?;
            for operand in conversion.operands.iter_mut().chain(&mut others).flatten() {
                operand.index = operand.index.or_else(|| unnumbered.next());
            }
            Some((conversion, others))
        })
    };
    let mut classes = [None; MAX_POSITION];
    let operands = conversions()
        .flat_map(|(conversion, others)| conversion.operands.into_iter().chain(others));
    for operand in operands.flatten() {
        if let Some(class) = operand.index.and_then(|index| classes.get_mut(index)) {
            *class = Some(operand.class);
        }
    }
    // Past an argument of unknown class nothing can be found, and null stands for that.
    let fetch = |operand: Operand| {
        let mut arguments = arguments;
        let through = classes.get(..=operand.index?)?;
        through.iter().try_fold(0, |_, &class| Some(arguments.next(class?)))
    };
    for (conversion, _) in conversions() {
        conversion.apply(|operand| fetch(operand).unwrap_or(0), &mut visit);
    }
}
