// A word access to a one-byte object is undefined, and the optimiser deletes it if it can tell.
// The atomics are relaxed, since a stronger order would keep the optimiser off by itself.
// This is built twice and linked with LTO, which inlines the widened callee beside each object.
#include <assert.h>
#include <stdlib.h>

char set_bits(char *byte);

#ifdef CALLEE
char set_bits(char *byte) { return __atomic_fetch_or(byte, 6, __ATOMIC_RELAXED); }
#else

static char internal = 1, only_passed = 1;
char exported = 1;
__attribute__((weak)) char replaceable = 1;
__attribute__((section("table"))) char in_table = 1;
static _Thread_local char per_thread = 1;

#define CHECK_PASSED(byte) assert(set_bits(&(byte)) == 1 && (byte) == 7)
#define CHECK_DIRECT(byte)                                                                         \
  assert(__atomic_fetch_or(&(byte), 6, __ATOMIC_RELAXED) == 1 && (byte) == 7);                     \
  assert(__atomic_fetch_add(&(byte), 2, __ATOMIC_RELAXED) == 7 && (byte) == 9)

int main(int count, char **arguments) {
  char local = 1, passed = 1, variable[count];
  _Alignas(8) char aligned = 1;
  char *block = malloc(1);
  *block = *variable = 1;

  CHECK_DIRECT(local);
  CHECK_DIRECT(*variable);
  CHECK_DIRECT(*block);
  CHECK_DIRECT(internal);
  CHECK_DIRECT(exported);
  CHECK_DIRECT(replaceable);
  CHECK_DIRECT(in_table);
  CHECK_DIRECT(per_thread);
  CHECK_PASSED(passed);
  CHECK_PASSED(aligned);
  CHECK_PASSED(only_passed);
  free(block);

  extern char __start_table[], __stop_table[];
  assert(__stop_table - __start_table == 1);
}
#endif
