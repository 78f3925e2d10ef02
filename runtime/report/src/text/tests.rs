use prustsan_abi::Mode;

use super::*;

const DEFAULTS: Options = Options::defaults(Mode::Address);

fn frames() -> Vec<Frame> {
    let in_program = |offset: usize, function: &str| Frame {
        pc: 0x5500_0000_0000 + offset,
        function: Some(function.into()),
        module: Some("/build/app".into()),
        offset,
        ..Frame::default()
    };
    let location = (Some("/src/lib/copy.c".into()), Some(7), Some(3));
    vec![
        Frame { intercepted: true, build_id: Some("ab12".into()), ..in_program(0x10, "memcpy") },
        Frame {
            file: location.0,
            line: location.1,
            column: location.2,
            ..in_program(0x20, "copy")
        },
        Frame { pc: 0x1234, ..Frame::default() },
    ]
}

fn record(tool: Tool, severity: Severity, kind: &str) -> Record {
    let access = Section {
        text: "READ of size 4".into(),
        stack: Some(frames()),
        culprit: true,
        source: Some("\t\tmemcpy(to, from, 4);".into()),
    };
    Record {
        tool: tool.name().into(),
        severity,
        kind: kind.into(),
        message: kind.into(),
        pid: 9,
        sections: vec![access, Section { text: "A remark.".into(), ..Section::default() }],
        ..Record::default()
    }
}

fn overflow() -> Record {
    record(Tool::Address, Severity::Error, "overflow")
}

#[test]
fn error_has_stock_format_and_source_line() {
    let expected = "\
=================================================================
==9==ERROR: AddressSanitizer: overflow
READ of size 4
    #0 0x550000000010 in memcpy (/build/app+0x10) (BuildId: ab12)
    #1 0x550000000020 in copy /src/lib/copy.c:7:3
    #2 0x000000001234  (<unknown module>)

    copy.c:7 | memcpy(to, from, 4);
             | ^

A remark.
";
    assert_eq!(
        ReportFormatter::new(Tool::Address, &DEFAULTS, false).format_report(&overflow(), "==9=="),
        expected
    );
    assert_eq!(format_summary(&overflow(), &DEFAULTS), "overflow /src/lib/copy.c:7:3 in copy");
}

#[test]
fn race_has_stock_warning_format() {
    let race = record(Tool::Thread, Severity::Warning, "data race");
    let expected = "\
==================
WARNING: ThreadSanitizer: data race (pid=9)
READ of size 4
    #0 memcpy <null> (app+0x10) (BuildId: ab12)
    #1 copy /src/lib/copy.c:7:3 (app+0x20)
";
    assert!(
        ReportFormatter::new(Tool::Thread, &DEFAULTS, false)
            .format_report(&race, "")
            .starts_with(expected)
    );
}

#[test]
fn options_control_stack_format() {
    let options = Options {
        strip_path_prefix: b"src/",
        symbolize_vs_style: true,
        dedup_token_length: 2,
        stack_trace_format: b"%n %f %S %o 100%% %z",
        ..DEFAULTS
    };
    let text = ReportFormatter::new(Tool::Address, &options, false).format_stack(frames());
    assert!(text.contains("\n1 copy lib/copy.c(7,3) 0x20 100% %z\n"), "{text}");
    assert!(text.ends_with("\nDEDUP_TOKEN: memcpy--copy\n"), "{text}");
}

#[test]
fn color_codes_enclose_whole_lines() {
    let text =
        ReportFormatter::new(Tool::Address, &DEFAULTS, true).format_report(&overflow(), "==9==");
    assert!(text.contains("\x1b[1;31m==9==ERROR: AddressSanitizer: overflow\x1b[0m\n"));
}

#[test]
fn caret_aligns_with_column() {
    let long = format!("{}@{}", "é".repeat(200), "x".repeat(200));
    for line in ["\t a\t= \x1b@", "  é = @b;", &long] {
        let column = line.find('@').unwrap() as u32 + 1;
        let (code, mark) =
            source::format_snippet(&Frame { column: Some(column), ..frames().remove(1) }, line);
        let position = |text: &str, expected| text.chars().position(|letter| letter == expected);
        assert_eq!(position(&code, '@'), position(&mark.unwrap(), '^'));
        assert!(code.chars().count() < 150 && !code.contains(char::is_control));
    }
}
