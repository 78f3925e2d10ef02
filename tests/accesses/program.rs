//! Fits objects to a pattern, exactly or a few bytes short, and writes it as C.

use fastrand::Rng;

use crate::pattern::{
    Access, Condition, Loop, Number, OBJECTS, Operation, Statement, Trace, random_block,
};

/// Runs `cases`, each in a process of its own, and prints each one's result or `bug`.
const DRIVER: &str = include_str!("driver.c");

#[derive(Clone, Copy, PartialEq)]
enum Storage {
    HiddenBlock,
    KnownBlock,
    Local,
    /// A local whose address goes nowhere.
    PrivateLocal,
    Global,
}

pub struct Case {
    pub source: String,
    pub has_bug: bool,
}

/// Writes one function's text.
#[derive(Default)]
struct Writer {
    /// The numbers that the function gets as `h0`, `h1` and so on.
    hidden: Vec<i64>,
}

impl Case {
    /// With `has_racing_thread` every object fits, and the bug is an access to a byte that another
    /// thread wrote.
    pub fn new(seed: u64, has_racing_thread: bool) -> Case {
        use Storage::*;
        let mut rng = Rng::with_seed(seed);
        let block = random_block(&mut rng, 0, &mut 16);
        let mut trace = Trace::default();
        trace.run(&block);
        let mut writer = Writer::default();
        let body = writer.block(&block, 0);
        let victim = Some(rng.usize(..2 * OBJECTS))
            .filter(|&it| !has_racing_thread && trace.touched.get(it).is_some_and(Option::is_some));
        let (mut globals, mut before, mut after) = (String::new(), String::new(), String::new());
        for (object, touched) in trace.touched.iter().enumerate() {
            let touched = touched.clone().unwrap_or(0..1);
            let length = touched.end - touched.start;
            let missing = if victim == Some(object) { rng.i64(1..=length.min(8)) } else { 0 };
            let underflow = if rng.bool() || missing == length { missing } else { 0 };
            // Large enough for any one access, since the optimizer may drop those that cannot fit.
            let size = (length - missing).max(1);
            let is_large = size >= 300 || missing == 0;
            let kinds = [HiddenBlock, KnownBlock, Local, PrivateLocal, Global];
            let storage =
                kinds[rng.usize(..if object == 0 || !is_large { 1 } else { kinds.len() })];
            let name = format!("object{seed}_{object}");
            match storage {
                HiddenBlock => before += &format!("char *{name} = allocate({size}, 1);\n"),
                KnownBlock => before += &format!("char *{name} = calloc({size}, 1);\n"),
                Local | PrivateLocal => before += &format!("char {name}[{size}] = {{0}};\n"),
                Global => globals += &format!("char {name}[{size}];\n"),
            }
            if storage == PrivateLocal {
                after += &format!("sum += {name}[unknown_zero];\n");
            } else {
                before += &format!("escape({name});\n");
                after += &format!("escape({name});\n");
            }
            let is_hidden = missing != 0 || storage == PrivateLocal || rng.bool();
            let shift = writer.number(Number { value: -touched.start - underflow, is_hidden });
            before += &format!("char *p{object} = {name} + {shift};\n");
        }
        let mut has_bug = victim.is_some() || trace.uses_released;
        if has_racing_thread {
            let hull = trace.touched[0].clone().unwrap_or(0..1);
            let accesses = &trace.first_object_accesses;
            let edges = accesses.iter().flat_map(|it| [it.start - 1, it.start, it.end - 1, it.end]);
            let edges: Vec<i64> = edges.filter(|offset| hull.contains(offset)).collect();
            let offset = rng.choice(edges).unwrap_or(0);
            before += &format!("race_on_byte(p0 + {offset});\n");
            has_bug = trace.is_released || accesses.iter().any(|it| it.contains(&offset));
        }
        let numbers: String = (0..)
            .zip(&writer.hidden)
            .map(|(index, value)| format!("long h{index} = hide({value});\n"))
            .collect();
        let source = format!(
            "{globals}static u8 case{seed}(void) {{\nu8 sum = 0;\n{numbers}{before}block = object{seed}_0;\n{body}{after}return sum;\n}}\n"
        );
        Case { source, has_bug }
    }
}

pub fn program(seeds: &[u64], cases: &[Case]) -> String {
    let functions: String = cases.iter().map(|case| case.source.as_str()).collect();
    let names: String = seeds.iter().map(|seed| format!("case{seed}, ")).collect();
    format!("{DRIVER}{functions}u8 (*const cases[])(void) = {{{names}0}};\n")
}

impl Writer {
    fn hide(&mut self, value: i64) -> String {
        self.hidden.push(value);
        format!("h{}", self.hidden.len() - 1)
    }

    fn number(&mut self, number: Number) -> String {
        if number.is_hidden { self.hide(number.value) } else { format!("({})", number.value) }
    }

    fn block(&mut self, block: &[Statement], depth: usize) -> String {
        block.iter().map(|statement| self.statement(statement, depth) + "\n").collect()
    }

    fn statement(&mut self, statement: &Statement, depth: usize) -> String {
        match statement {
            Statement::Access(access) => self.access(access),
            Statement::Loop(repeated) => self.repeat(repeated, depth),
            Statement::If(condition, body) => {
                let condition = match *condition {
                    Condition::Flag(is_set) => self.hide(is_set.into()),
                    Condition::Above(limit) => format!("i{} > {}", depth - 1, self.hide(limit)),
                    Condition::Equal(value) => format!("i{} == {}", depth - 1, self.hide(value)),
                };
                format!("if ({condition}) {{\n{}}}", self.block(body, depth))
            }
            Statement::Break => "break;".to_owned(),
            Statement::HarmlessCall => "sum = stir(sum);".to_owned(),
            Statement::Release => "release();".to_owned(),
        }
    }

    fn repeat(&mut self, repeated: &Loop, depth: usize) -> String {
        let Loop { trips, step, tests_equality, ref body } = *repeated;
        let end = self.number(Number { value: trips.value * step, ..trips });
        let test = if tests_equality {
            "!="
        } else if step > 0 {
            "<"
        } else {
            ">"
        };
        let (counter, body) = (format!("i{depth}"), self.block(body, depth + 1));
        format!(
            "for (long {counter} = 0; {counter} {test} {end}; {counter} += {step}) {{\n{body}}}"
        )
    }

    fn access(&mut self, access: &Access) -> String {
        let Access { object, size, offset, .. } = *access;
        let mut place = format!("p{object} + ({offset}");
        for (depth, &stride) in access.strides.iter().enumerate() {
            place += &format!(" + i{depth} * {}", self.number(stride));
        }
        place += ")";
        match access.operation {
            Operation::Read => format!("sum += fold(*(u{size} *)({place}));"),
            Operation::Write => format!("*(u{size} *)({place}) += sum + 1;"),
            Operation::Fill => format!("memset({place}, sum, {size});"),
            Operation::CopyOut => {
                format!("memcpy(copied, {place}, {size}); sum += digest({size});")
            }
        }
    }
}
