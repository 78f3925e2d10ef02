use super::declare::Field;
use super::*;
use crate::sources::{Source, SourceTool};
use crate::testing::{TemporaryFile, mutate};

fn parse_as(is_for_leaks: bool, text: impl AsRef<[u8]>) -> Result<(Options, Vec<String>), String> {
    let mut reader = Reader::new(Mode::Address);
    let tool = if is_for_leaks { SourceTool::Leak } else { SourceTool::Mode };
    let source = Source { name: "OPTIONS", is_file: false, tool };
    reader.read(source, text.as_ref().to_vec().leak())?;
    Ok(reader.finish())
}

fn parse(text: &str) -> Options {
    let (options, warnings) = parse_as(false, text).unwrap();
    assert_eq!(warnings, [""; 0]);
    options
}

fn get_error(text: &str) -> String {
    parse_as(false, text).unwrap_err()
}

#[test]
fn every_spelling_gives_the_same_options() {
    let expected = Options {
        detect_leaks: false,
        exitcode: 42,
        log_path: b"log",
        ..Options::defaults(Mode::Address)
    };
    for text in [
        "detect_leaks=0:exitcode=42:log_path=log",
        ":detect_leaks=false,exitcode=0x2a log_path='log'::",
        "  detect_leaks = No\r\n\texitcode= 42\r\nlog_path =\"log\"\r\n",
        "# why\nexitcode=1 exitcode=42 # the last counts\ndetect_leaks=0 suppressions= log_path=log",
    ] {
        assert_eq!(parse(text), expected, "{text}");
    }
}

#[test]
fn quotes_keep_separators_and_paths_keep_their_bytes() {
    assert_eq!(parse("log_path='a b:c,\"d\"'").log_path, b"a b:c,\"d\"");
    assert_eq!(parse_as(false, b"log_path=caf\xe9").unwrap().0.log_path, b"caf\xe9");
}

#[test]
fn unknown_option_gets_suggestion() {
    let (options, warnings) = parse_as(false, "detect_leak=0:HALT-ON-ERROR=0:zzz=1").unwrap();
    assert_eq!(options, Options::defaults(Mode::Address));
    assert_eq!(
        warnings,
        [
            "OPTIONS: unknown option 'detect_leak'; did you mean 'detect_leaks'?",
            "OPTIONS: unknown option 'HALT-ON-ERROR'; did you mean 'halt_on_error'?",
            "OPTIONS: unknown option 'zzz'",
        ]
    );
}

#[test]
fn error_names_invalid_value_or_syntax() {
    for (text, message) in [
        ("detect_leaks=maybe", "detect_leaks must be 0, 1, false or true, not 'maybe'"),
        ("redzone=1k", "redzone must be a whole number, not '1k'"),
        ("exitcode=1;help=1", "not '1;help=1'; separate options with ':'"),
        ("detect_leaks:help=1", "expected name=value, but found 'detect_leaks'"),
        ("log_path='a", "the value of log_path lacks its last quote"),
        ("include=/no/such", "cannot read '/no/such': No such file or directory"),
    ] {
        assert!(get_error(text).ends_with(message), "{}", get_error(text));
    }
}

#[test]
fn numbers_convert_as_in_stock() {
    let options = parse(
        "verbosity=3:verbosity=:hard_rss_limit_mb=-1:atexit_sleep_ms=-1:malloc_fill_byte=-1:\
         max_leaks=9999999999999999999999999999999999999999",
    );
    assert_eq!((options.verbosity, options.atexit_sleep_ms, options.malloc_fill_byte), (0, 0, 255));
    assert_eq!((options.hard_rss_limit_mb, options.max_leaks), (usize::MAX, usize::MAX));
}

#[test]
fn text_that_stock_ignores_gives_a_warning() {
    for (text, expected) in [
        ("color=none", "color must be auto, always or never, not 'none'"),
        ("report_bugs=2", "report_bugs must be 0, 1, false or true, not '2'"),
        ("\u{a0}exitcode=2", "unknown option '\\u{a0}exitcode'; did you mean 'exitcode'?"),
        ("a.b=1", "unknown option 'a.b'"),
    ] {
        let warnings = vec![format!("OPTIONS: {expected}")];
        assert_eq!(parse_as(false, text).unwrap(), (Options::defaults(Mode::Address), warnings));
    }
}

#[test]
fn leak_exit_code_of_zero_applies_to_leaks_alone() {
    for (text, expected) in [("exitcode=0", (1, false)), ("exitcode=0:exitcode=23", (23, true))] {
        let (options, _) = parse_as(true, text).unwrap();
        assert_eq!((options.exitcode, options.fail_on_leaks), expected);
    }
}

#[test]
fn ignored_option_warns_only_when_verbose() {
    assert_eq!(parse("print_scariness=1"), Options::defaults(Mode::Address));
    let (_, warnings) = parse_as(false, "print_scariness=1:verbosity=1").unwrap();
    assert!(warnings[0].contains("print_scariness has no effect, because"));
    assert_eq!(parse_as(false, "coverage=0:coverage=1").unwrap().1.len(), 1);
}

#[test]
fn leak_suppressions_are_separate() {
    let (options, _) = parse_as(true, "suppressions=x").unwrap();
    assert_eq!((options.suppressions, options.leak_suppressions), (&b""[..], &b"x"[..]));
}

#[test]
fn one_option_implies_another() {
    let options = parse("strict_init_order=1:allow_user_segv_handler=0");
    assert!(options.check_initialization_order);
    assert_eq!((options.handle_segv, options.handle_abort), (Handling::Exclusive, Handling::No));
}

#[test]
fn include_applies_in_order() {
    let file = TemporaryFile::new("\u{feff}# comment\r\nexitcode=5\r\nredzone=32\r\n");
    let options =
        parse(&format!("redzone=64:include={file}:exitcode=6:include_if_exists=/no/such"));
    assert_eq!((options.exitcode, options.redzone), (6, 32));
}

#[test]
fn include_error_names_line() {
    let file = TemporaryFile::new("exitcode=5\n\nredzone=wide\n");
    assert!(get_error(&format!("include={file}")).contains(&format!("{file}:3: redzone must be")));
    file.write(b"\xff\xfee\0x\0");
    assert!(get_error(&format!("include={file}")).contains(":1: found a NUL byte, as in UTF-16"));
    file.write(format!("include={file}"));
    assert!(get_error(&format!("include={file}")).ends_with("does a file include itself?"));
}

#[test]
fn help_values_round_trip() {
    let mut original = Options::defaults(Mode::Thread);
    let pairs: String = (original.fields().iter())
        .map(|field| format!("{}='{}' ", field.name, field.value.show()))
        .collect();
    assert_eq!(parse(&pairs), original);
}

#[test]
fn no_option_is_both_implemented_and_ignored() {
    for field in Options::defaults(Mode::Address).fields() {
        assert_eq!(ignored::get_reason(field.name), None, "{}", field.name);
    }
}

#[test]
fn docs_list_every_option() {
    let reference = include_str!("../../../docs/options.md");
    for Field { name, help, .. } in Options::defaults(Mode::Address).fields() {
        let row = reference.lines().find(|row| row.starts_with(&format!("| `{name}` |")));
        assert!(
            row.is_some_and(|row| row.replace('`', "").contains(&help.replace('`', ""))),
            "{name}"
        );
    }
    let comparison = include_str!("../../../docs/moving-from-stock.md");
    for name in ignored::names() {
        assert!(comparison.contains(&format!("`{name}`")), "{name}");
    }
}

#[test]
fn mutated_text_parses_or_gives_error() {
    let mut random = fastrand::Rng::with_seed(1);
    let sample = b"detect_leaks=0:log_path='a b',exitcode=0x10 color=\"never\"\n# c\nredzone = 32";
    let refused = (0..5000)
        .filter_map(|_| parse_as(false, mutate(&mut random, sample)).err())
        .inspect(|message| assert!(message.starts_with("OPTIONS: ") && !message.contains('\n')))
        .count();
    assert!((500..4500).contains(&refused), "{refused}");
}
