use super::ArgumentClass::{Double, LongDouble, Word};
use super::print::ArgumentUse::{self, Count, Text, WideText};
use super::scan::{Dialect, Stored};
use super::{ArgumentClass, Arguments, print, scan};

/// Arguments that assert the class with which each is fetched.
#[derive(Clone, Copy)]
struct TypedArguments<'a>(&'a [(ArgumentClass, isize)]);

impl Arguments for TypedArguments<'_> {
    unsafe fn next(&mut self, class: ArgumentClass) -> usize {
        let (&(passed, value), rest) = self.0.split_first().expect("took too many arguments");
        assert_eq!(class, passed);
        self.0 = rest;
        value as usize
    }
}

fn walk_printf(format: &str, arguments: &[(ArgumentClass, isize)]) -> Vec<(usize, ArgumentUse)> {
    let (mut narrow, mut wide) = (Vec::new(), Vec::new());
    let wide_format: Vec<i32> = format.chars().map(|character| character as i32).collect();
    // SAFETY: `TypedArguments` checks.
    unsafe {
        print::walk(format.as_bytes(), TypedArguments(arguments), |at, what| {
            narrow.push((at, what))
        });
        print::walk(&wide_format, TypedArguments(arguments), |at, what| wide.push((at, what)));
    }
    assert_eq!(narrow, wide);
    narrow
}

fn words<const N: usize>(values: [isize; N]) -> [(ArgumentClass, isize); N] {
    values.map(|value| (Word, value))
}

/// The arguments are 1, 2, 3 and so on.
fn walk_scanf(format: &str, dialect: Dialect, assigned: usize) -> Vec<(usize, Stored)> {
    let arguments = words([1, 2, 3, 4, 5, 6, 7, 8]);
    let mut stored = Vec::new();
    let visit = |at, what| stored.push((at, what));
    // SAFETY: `TypedArguments` checks.
    unsafe { scan::walk(format.as_bytes(), dialect, assigned, TypedArguments(&arguments), visit) };
    stored
}

#[test]
fn strings_are_found_among_other_arguments() {
    let arguments = [(Word, 1), (Double, 0), (LongDouble, 0), (Word, 2), (Word, 3), (Word, 4)];
    assert_eq!(
        walk_printf("%'-08lld %% %5.2lf %Lg %m ĥ%-10s%ls%S", &arguments),
        [(2, Text(None)), (3, WideText(None)), (4, WideText(None))]
    );
}

#[test]
fn precision_limits_a_string() {
    assert_eq!(
        walk_printf("%.3s %.s %*.*s %.*s", &words([1, 2, 9, 5, 3, -1, 4])),
        [(1, Text(Some(3))), (2, Text(Some(0))), (3, Text(Some(5))), (4, Text(None))]
    );
}

#[test]
fn count_size_follows_length_modifier() {
    let uses = walk_printf("%hhn%hn%n%ln%zn%w16n%wf16n", &words([0; 7]));
    let sizes: Vec<ArgumentUse> = uses.into_iter().map(|(_, what)| what).collect();
    assert_eq!(sizes, [1, 2, 4, 8, 8, 2, 8].map(Count));
}

#[test]
fn numbered_arguments_come_in_any_order() {
    let arguments = [(LongDouble, 0), (Word, 7), (Double, 0), (Word, 2)];
    assert_eq!(
        walk_printf("%% %4$.*2$s %3$f %1$Lf %4$s", &arguments),
        [(2, Text(Some(7))), (2, Text(None))]
    );
}

#[test]
fn argument_after_gap_is_null() {
    assert_eq!(walk_printf("%2$s %99999999999999999999$s", &words([1, 2])), [(0, Text(None)); 2]);
}

#[test]
fn walk_stops_at_invalid_conversion() {
    for format in ["%s %Y %s", "%s %", "%s %.", "%s %l"] {
        assert_eq!(walk_printf(format, &words([1])), [(1, Text(None))]);
    }
}

#[test]
fn scanned_values_have_their_sizes() {
    let expected: Vec<_> = (1..).zip([1, 8, 4, 8, 16, 3, 8, 8].map(Stored::Bytes)).collect();
    assert_eq!(walk_scanf("%hhd %zu %f %lf %Lf %3c %2lc %p", Dialect::Iso, 8), expected);
}

#[test]
fn only_what_was_assigned_is_stored() {
    assert_eq!(
        walk_scanf("%*d %% %s%n %d%n", Dialect::Iso, 1),
        [(1, Stored::Text), (2, Stored::Bytes(4))]
    );
}

#[test]
fn scanset_may_contain_bracket_and_percent() {
    assert_eq!(
        walk_scanf("%[]%d] %9l[^]%d] %hd", Dialect::Iso, 3),
        [(1, Stored::Text), (2, Stored::WideText), (3, Stored::Bytes(2))]
    );
}

#[test]
fn allocating_conversions_store_a_pointer() {
    assert_eq!(walk_scanf("%10ms %mls", Dialect::Iso, 2), [1, 2].map(|at| (at, Stored::Bytes(8))));
    assert_eq!(walk_scanf("%as", Dialect::Gnu, 1), [(1, Stored::Bytes(8))]);
    assert_eq!(walk_scanf("%as", Dialect::Iso, 1), [(1, Stored::Bytes(4))]);
}

#[test]
fn scanning_takes_numbered_arguments() {
    assert_eq!(
        walk_scanf("%3$s %1$d", Dialect::Iso, 2),
        [(3, Stored::Text), (1, Stored::Bytes(4))]
    );
}
