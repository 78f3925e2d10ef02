// mode: address
// expect: SUMMARY: AddressSanitizer: 7 byte(s) leaked
// env: LSAN_OPTIONS=max_leak=5
// check: unknown option 'max_leak'; did you mean 'max_leaks'?
// check: frame 1 is unknown_leak
// check: Suppressions used:
// check: 1        100 ^known_leak
// why: A program's built-in options and suppressions count, beside those of the environment.
#include <stdlib.h>

const char *__asan_default_options(void) { return "stack_trace_format='frame %n is %f'"; }
const char *__lsan_default_suppressions(void) { return "# ours\nleak:^known_leak\n"; }

static void *volatile sink;

__attribute__((noinline)) static void known_leak(void) { sink = malloc(100); }
__attribute__((noinline)) static void unknown_leak(void) { sink = malloc(7); }

int main(void) {
  known_leak();
  unknown_leak();
  sink = malloc(1);
}
