// mode: address hwaddress
// expect: stack-use-after-return
// expect hwaddress: tag-mismatch
// cases: small large
// check: kept
// why: a frame stays poisoned after its function returns, also across later calls.
static int *volatile leaked, *volatile other;
__attribute__((noinline)) static void small(int *volatile *to) { int kept = 1; *to = &kept; }
__attribute__((noinline)) static void large(int *volatile *to) { int kept[3000]; *to = kept + 2000; }
int main(int argc, char **argv) {
  void (*leak)(int *volatile *) = argv[1][0] == 's' ? small : large;
  leak(&leaked);
  leak(&other);
  return *leaked;
}
