// mode: address
// expect: clean
// cases: name function
// why: A bad access in a libc function can be suppressed by that function or by its caller.
#include <stdlib.h>
#include <string.h>

const char *__asan_default_suppressions(void) {
  return "interceptor_name:memchr\ninterceptor_via_fun:legacy_copy\n";
}

static volatile size_t too_many = 9;
static void *volatile sink;

__attribute__((noinline, disable_tail_calls)) static void legacy_copy(char *to, char *from) {
  memcpy(to, from, too_many);
}

int main(int count, char **arguments) {
  static char copy[16];
  char *volatile block = calloc(8, 1);
  if (strcmp(arguments[1], "name") == 0)
    sink = memchr(block, 'x', too_many);
  else
    legacy_copy(sink = copy, block);
  free(block);
}
