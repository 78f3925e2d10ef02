// mode: address hwaddress thread
// expect: clean
// flags: -x c %dir/ifunc-helper.inc
// why: an ifunc resolver calls instrumented code in another translation unit.
int read_feature(const volatile int *index);
static int return_zero(void) { return 0; }
static int return_one(void) { return 1; }
static void *resolve_function(void) {
  int index = 1;
  return read_feature(&index) ? return_one : return_zero;
}
int call_resolved(void) __attribute__((ifunc("resolve_function")));
int main(void) { return call_resolved(); }
