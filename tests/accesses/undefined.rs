//! Loops that wrap or never end, and indexes outside the range that the optimizer assumes.

use fastrand::Rng;

use crate::pattern::pick;
use crate::program::Case;

const ELEMENT_COUNT: i128 = 64;

/// A C type's name, and its minimum and maximum.
const COUNTER_TYPES: [(&str, i128, i128); 5] = [
    ("unsigned char", 0, u8::MAX as i128),
    ("unsigned", 0, u32::MAX as i128),
    ("int", i32::MIN as i128, i32::MAX as i128),
    ("unsigned long", 0, u64::MAX as i128),
    ("long", i64::MIN as i128, i64::MAX as i128),
];

pub fn generate_case(seed: u64, has_bounds_checks: bool) -> Case {
    let mut rng = Rng::with_seed(seed);
    let (body, has_bug) = if has_bounds_checks && rng.u8(0..5) == 0 {
        generate_index(&mut rng)
    } else {
        generate_loop(&mut rng)
    };
    let source = format!("static u8 case{seed}(void) {{\nu8 sum = 0;\n{body}\nreturn sum;\n}}\n");
    Case { source, has_bug }
}

/// Returns the statements, and whether they overflow.
fn generate_loop(rng: &mut Rng) -> (String, bool) {
    let (name, minimum, maximum) = pick(rng, &COUNTER_TYPES);
    let wrap = |number: i128| (number - minimum).rem_euclid(maximum - minimum + 1) + minimum;
    let step: i128 = pick(rng, &[1, 1, 2, 3, -1, -1, -2, -3]);
    let operator = pick(rng, if step > 0 { &["<", "<=", "!="] } else { &[">", ">=", "!="] });
    let is_indexed = name.ends_with("long") && rng.bool();
    let limit = match (is_indexed, step > 0) {
        (true, true) => rng.i128(40..ELEMENT_COUNT),
        (true, false) => rng.i128(0..3),
        (false, true) => maximum - rng.i128(0..4),
        (false, false) => minimum + rng.i128(0..4),
    };
    let start = limit - step.signum() * rng.i128(0..40);
    let continues = |counter: &i128| match operator {
        "<" => *counter < limit,
        "<=" => *counter <= limit,
        ">" => *counter > limit,
        ">=" => *counter >= limit,
        _ => *counter != limit,
    };
    let counters = std::iter::successors(Some(start), |counter| Some(wrap(counter + step)));
    let mut indexes =
        (0..).zip(counters.take_while(continues)).map(|it| if is_indexed { it.1 } else { it.0 });
    let has_bug = indexes.any(|index| !(0..ELEMENT_COUNT).contains(&index));

    let step = if rng.u8(0..4) == 0 { format!("hide({step})") } else { step.to_string() };
    let element = if is_indexed { "elements[i]" } else { "*elements++" };
    let body = format!(
        "u4 *elements = allocate_guarded({ELEMENT_COUNT});\n\
         {name} start = hide({}UL), limit = hide({}UL), step = {step};\n\
         for ({name} i = start; i {operator} limit; i += step)\n\
         sum = sum * 3 + ({element} += sum + 1);",
        start as u64, limit as u64
    );
    (body, has_bug)
}

/// Returns the statements, and whether they overflow.
fn generate_index(rng: &mut Rng) -> (String, bool) {
    let (length, setup) = pick(
        rng,
        &[
            (2, "_Bool flag; memcpy(&flag, &number, 1); escape(&flag); long index = flag;"),
            (16, "__builtin_assume(number < 16); long index = number;"),
            (16, "if (number >= 16) __builtin_unreachable(); long index = number;"),
            (32, "long index = __builtin_ctz(hide(1L << number));"),
            (256, "long index = (unsigned char)(number + 0.5);"),
        ],
    );
    let has_bug = rng.bool();
    let number = if has_bug { length } else { rng.u32(..length) };
    let body = format!(
        "static volatile u4 table[{length}];\nu8 number = hide({number});\n{setup}\nsum += table[index] += 1;"
    );
    (body, has_bug)
}
