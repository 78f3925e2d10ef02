fn main() {
    cc::Build::new().file("../bug.c").compile("bug");
}
