use prustsan_report_format::{Frame, Record};

use super::bugs::{Bug, BugCounter, format_frame};
use super::logs::parse_log;
use super::output::{Format, write_bugs};

const DOUBLE_FREE: &str = "\
some output
=================================================================
==41==ERROR: AddressSanitizer: attempting double-free on 0x6020 in thread T0:
    #0 0x550000000010 in free (/build/app+0x10) (BuildId: ab12)
    #1 0x550000000020 in drop(Node*, int) /my src/list.cpp:7:3
    #2 0x550000000030 in main main.cpp:12

freed by thread T0 here:
    #0 0x000000001234  (<unknown module>)

SUMMARY: AddressSanitizer: double-free /my src/list.cpp:7:3 in drop(Node*, int)
";

const LEAKS: &str = "\
==7==ERROR: LeakSanitizer: detected memory leaks

Direct leak of 8 byte(s) in 1 object(s) allocated from:
    #0 0x10 in make a.c:1:1

Indirect leak of 4 byte(s) in 1 object(s) allocated from:
    #0 0x20 in make a.c:2:1

SUMMARY: AddressSanitizer: 12 byte(s) leaked in 2 allocation(s).
";

fn format_race(first: &str, second: &str) -> String {
    format!(
        "WARNING: ThreadSanitizer: data race (pid=5)\n  Write of size 4 at 0x1 by thread T1:\n    \
         #0 {first} a.c:1:2 (app+0x1)\n\n  Previous read of size 4 at 0x1 by main thread:\n    \
         #0 memcpy <null> (app+0x3)\n    #1 {second} a.c:3:4 (app+0x2)\n\n\
         SUMMARY: ThreadSanitizer: data race a.c:1:2 in {first}\n"
    )
}

const UNDEFINED: &str = "\
/my src/a.c:3:22: runtime error: signed integer overflow: 2147483647 + 1 cannot be represented
SUMMARY: UndefinedBehaviorSanitizer: undefined-behavior /my src/a.c:3:22
panic: runtime error: index out of range
b.c:9:5: runtime error: load of misaligned address 0x1 for type 'int'
0x1: note: pointer points here
    #0 0x10 in load /src/b.c:9:5
    #1 0x20 in main /src/b.c:12:3

a.c:4:1: runtime error: shift exponent 32 is too large for 32-bit type 'int'
";

fn parse_records(log: &str) -> Vec<Record> {
    let mut records = Vec::new();
    parse_log(log, |record, _| records.push(record)).unwrap();
    records
}

fn fold_log(log: &str) -> Vec<Bug> {
    let mut counter = BugCounter::default();
    parse_log(log, |record, count| counter.add_report(record, count, "log")).unwrap();
    counter.into_bugs()
}

fn count_reports(log: &str) -> Vec<usize> {
    fold_log(log).iter().map(|bug| bug.count).collect()
}

#[test]
fn text_report_gives_kind_and_location() {
    let [record] = &parse_records(DOUBLE_FREE)[..] else { panic!() };
    assert_eq!((&*record.tool, &*record.kind, record.pid), ("AddressSanitizer", "double-free", 41));
    assert_eq!(format_frame(record.location().unwrap()), "/my src/list.cpp:7 in drop(Node*, int)");
    assert_eq!(record.sections[0].frames()[0].build_id.as_deref(), Some("ab12"));
    assert_eq!(record.sections[1].frames(), [Frame { pc: 0x1234, ..Frame::default() }]);
}

#[test]
fn ubsan_reports_are_parsed_with_or_without_stack() {
    let describe = |it: &Record| format!("{} {}", it.kind, format_frame(it.location().unwrap()));
    assert_eq!(
        parse_records(UNDEFINED).iter().map(describe).collect::<Vec<_>>(),
        [
            "signed-integer-overflow /my src/a.c:3",
            "misaligned-pointer-use /src/b.c:9 in load",
            "invalid-shift-exponent a.c:4"
        ]
    );
}

#[test]
fn timestamps_and_colors_are_ignored() {
    let clean = format!("{UNDEFINED}{DOUBLE_FREE}{LEAKS}{}", format_race("get", "put"));
    let timed = clean.lines().zip(10..).map(|(line, time)| format!("12:00:{time}Z {line}\r\n"));
    let colored = clean.lines().map(|line| format!("\x1b[1;31m{line}\x1b[0m\n"));
    assert_eq!(parse_records(&timed.collect::<String>()), parse_records(&clean));
    assert_eq!(parse_records(&colored.collect::<String>()), parse_records(&clean));
}

#[test]
fn each_leak_is_a_bug() {
    let kinds: Vec<_> = parse_records(LEAKS).into_iter().map(|record| record.kind).collect();
    assert_eq!(kinds, ["direct-leak", "indirect-leak"]);
}

#[test]
fn race_is_identified_by_both_stacks() {
    let races = [("get", "put"), ("put", "get"), ("get", "clear")];
    assert_eq!(count_reports(&races.map(|(a, b)| format_race(a, b)).concat()), [2, 1]);
}

#[test]
fn race_with_lost_stack_joins_complete_report() {
    let complete = format_race("get", "put");
    let (start, end) = (complete.find("    #0 memcpy").unwrap(), complete.find("SUMM").unwrap());
    let lost = complete.replace(&complete[start..end], "    [failed to restore the stack]\n\n");
    let bugs = fold_log(&format!("{lost}{complete}{lost}"));
    let [bug] = &bugs[..] else { panic!("expected one bug") };
    assert_eq!((bug.count, bug.record.culprits().count()), (3, 2));
}

#[test]
fn methods_of_different_classes_are_different_bugs() {
    let names = ["A::TestBody()", "_ZN1A8TestBodyEv", "TestBody", "B::TestBody()"];
    assert_eq!(count_reports(&names.map(|name| format_race(name, "put")).concat()), [3, 1]);
}

#[test]
fn folded_log_keeps_counts() {
    let bugs = fold_log(&DOUBLE_FREE.repeat(3));
    for format in [Format::Json, Format::Sarif] {
        let mut folded = Vec::new();
        write_bugs(&mut folded, &bugs, format).unwrap();
        let reread = fold_log(str::from_utf8(&folded).unwrap());
        assert_eq!((reread.len(), reread[0].count, &reread[0].record), (1, 3, &bugs[0].record));
    }
}

#[test]
fn truncated_record_is_an_error() {
    let json = parse_records(DOUBLE_FREE).remove(0).to_json();
    let error = parse_log(&format!("output\n{}\n", &json[..json.len() / 2]), |_, _| {});
    assert_eq!(error.unwrap_err().to_string(), "invalid JSON report at line 2");
}
