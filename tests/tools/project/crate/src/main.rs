unsafe extern "C" {
    safe fn use_block(after_free: i32) -> i32;
}

fn main() {
    use_block((std::env::args().count() == 2).into());
}
