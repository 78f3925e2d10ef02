//! Random access patterns, and what running one touches.

use std::ops::Range;

use fastrand::Rng;

pub const OBJECTS: usize = 3;
const DEEPEST_LOOP: usize = 3;

/// A number that the compiler can see, or one that it cannot.
#[derive(Clone, Copy)]
pub struct Number {
    pub value: i64,
    pub is_hidden: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Read,
    Write,
    Fill,
    CopyOut,
}

pub struct Access {
    pub object: usize,
    pub operation: Operation,
    pub size: i64,
    pub offset: i64,
    /// What each enclosing loop's counter is multiplied by, outermost first.
    pub strides: Vec<Number>,
}

pub enum Condition {
    Flag(bool),
    /// The innermost counter is above, or equal to, a hidden number.
    Above(i64),
    Equal(i64),
}

/// A counter goes from 0 by `step`, `trips` times.
pub struct Loop {
    pub trips: Number,
    pub step: i64,
    pub tests_equality: bool,
    pub body: Vec<Statement>,
}

pub enum Statement {
    Access(Access),
    Loop(Loop),
    If(Condition, Vec<Statement>),
    Break,
    HarmlessCall,
    /// Frees the first object, unless that has been done.
    Release,
}

pub fn random_block(rng: &mut Rng, depth: usize, budget: &mut usize) -> Vec<Statement> {
    let mut block = Vec::new();
    for _ in 0..rng.usize(1..6) {
        *budget = budget.saturating_sub(1);
        block.push(match if *budget == 0 { u8::MAX } else { rng.u8(0..40) } {
            0..10 if depth < DEEPEST_LOOP => Statement::Loop(random_loop(rng, depth, budget)),
            10..14 => Statement::If(random_condition(rng, depth), random_block(rng, depth, budget)),
            14 if depth > 0 => {
                Statement::If(Condition::Equal(rng.i64(0..20)), vec![Statement::Break])
            }
            15 => Statement::HarmlessCall,
            16 => Statement::If(random_condition(rng, depth), vec![Statement::Release]),
            _ => Statement::Access(random_access(rng, depth)),
        });
    }
    block
}

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn random_loop(rng: &mut Rng, depth: usize, budget: &mut usize) -> Loop {
    let most = pick(rng, &[3, 9, 40]);
    Loop {
        trips: Number { value: rng.i64(0..most), is_hidden: rng.u8(0..4) != 0 },
        step: pick(rng, &[1, 1, 1, 2, 3, -1, -2]),
        tests_equality: rng.bool(),
        body: random_block(rng, depth + 1, budget),
    }
}

fn random_condition(rng: &mut Rng, depth: usize) -> Condition {
    match if depth == 0 { 0 } else { rng.u8(0..3) } {
        0 => Condition::Flag(rng.bool()),
        1 => Condition::Above(rng.i64(-3..9)),
        _ => Condition::Equal(rng.i64(0..5)),
    }
}

fn random_access(rng: &mut Rng, depth: usize) -> Access {
    use Operation::*;
    let operation = pick(rng, &[Read, Read, Read, Write, Write, Write, Fill, CopyOut]);
    let size = match operation {
        Read | Write => 1 << rng.u8(0..5),
        Fill | CopyOut => pick(rng, &[3, 24, 57, 112, 120, 121, 300]),
    };
    let stride = |_| {
        let value = pick(rng, &[0, size, size, size, -size, 8, 1, 72]);
        Number { value, is_hidden: rng.u8(0..8) == 0 }
    };
    let strides = (0..depth).map(stride).collect();
    let offset = rng.i64(-2..6) * pick(rng, &[0, 1, 8, 8, 40]);
    Access { object: rng.usize(..OBJECTS), operation, size, offset, strides }
}

/// What a run has done so far.
#[derive(Default)]
pub struct Trace {
    counters: Vec<i64>,
    pub is_released: bool,
    pub uses_released: bool,
    /// The hull of the bytes touched, from each object's pointer.
    pub touched: [Option<Range<i64>>; OBJECTS],
    /// The bytes of each access to the first object.
    pub first_object_accesses: Vec<Range<i64>>,
}

impl Trace {
    /// Returns false after a `break`.
    pub fn run(&mut self, block: &[Statement]) -> bool {
        block.iter().all(|statement| {
            match statement {
                Statement::Access(access) => self.touch(access),
                Statement::Loop(repeated) => self.repeat(repeated),
                Statement::If(condition, body) => return !self.holds(condition) || self.run(body),
                Statement::Break => return false,
                Statement::HarmlessCall => {}
                Statement::Release => self.is_released = true,
            }
            true
        })
    }

    fn repeat(&mut self, repeated: &Loop) {
        for trip in 0..repeated.trips.value {
            self.counters.push(trip * repeated.step);
            let goes_on = self.run(&repeated.body);
            self.counters.pop();
            if !goes_on {
                break;
            }
        }
    }

    fn holds(&self, condition: &Condition) -> bool {
        match *condition {
            Condition::Flag(is_set) => is_set,
            Condition::Above(limit) => self.counters.last() > Some(&limit),
            Condition::Equal(value) => self.counters.last() == Some(&value),
        }
    }

    fn touch(&mut self, access: &Access) {
        let steps =
            access.strides.iter().zip(&self.counters).map(|(it, counter)| it.value * counter);
        let start = access.offset + steps.sum::<i64>();
        let hull = self.touched[access.object].get_or_insert(start..start);
        *hull = hull.start.min(start)..hull.end.max(start + access.size);
        self.first_object_accesses
            .extend((access.object == 0).then_some(start..start + access.size));
        self.uses_released |= self.is_released && access.object == 0;
    }
}
