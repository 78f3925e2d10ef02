//! Loops whose indexes come from memory, with at most one outside the table.

use fastrand::Rng;

use crate::pattern::pick;
use crate::program::Case;

pub fn generate_case(seed: u64) -> Case {
    let mut rng = Rng::with_seed(seed);
    let element_count = pick(&mut rng, &[2, 9, 31, 200, 3000]);
    let row_length = pick(&mut rng, &[5, 40]);
    let index_count = row_length * rng.i64(2..20);
    // The base may be inside the table, which makes negative indexes valid, or before it.
    let shift = pick(&mut rng, &[0, 0, 0, 1, element_count / 2, -1]);
    // A `u8` access spans two elements.
    let (access_type, last) =
        pick(&mut rng, &[("u4", element_count - 1), ("u8", element_count - 2)]);
    let has_bug = rng.bool();
    let edge = pick(&mut rng, if has_bug { &[-1, 1, 1] } else { &[0] });
    let edge_index = if edge < 0 { -1 } else { last + edge };
    let position = rng.i64(0..index_count);

    let statement = format!("sum = sum * 3 + (*({access_type} *)(table + indexes[i]) += sum + 1);");
    let loops = match rng.bool() {
        true => format!("for (long i = 0; i < count; i++)\n{statement}"),
        false => format!(
            "for (long row = 0; row < count / {row_length}; row++)\n\
             for (long i = starts[row], end = starts[row + 1]; i < end; i++)\n{statement}"
        ),
    };
    let source = format!(
        "static u8 case{seed}(void) {{\nu8 sum = 0;\n\
         long count = hide({index_count}), *starts = allocate(count, 8), *indexes = allocate(count, 8);\n\
         for (long i = 0; i < count; i++)\n\
         starts[i] = i * {row_length}, indexes[i] = hide(i * 7919 % ({last} + 1) - ({shift}));\n\
         indexes[{position}] = {edge_index} - ({shift});\n\
         u4 *table = (u4 *)hide((long)(allocate_guarded({element_count}) + ({shift})));\n\
         {loops}\nreturn sum;\n}}\n"
    );
    Case { source, has_bug }
}
