// mode: address
// expect: initialization-order-fiasco
// flags: %dir/used-before-its-initializer.cc
// env: ASAN_OPTIONS=check_initialization_order=1
// check: in read_other
// check: global variable '
// why: each unit's initializer reads the other's global, so whichever runs first is too early.
extern int second;
__attribute__((noinline)) static int read_other() { return *static_cast<volatile int *>(&second); }
int first = read_other();
int main() { return 0; }
