// mode: address hwaddress
// expect: in main
// check: SUMMARY:
// check: SEGV on unknown address
// check: in on_death
// why: A fault while the process dies gets its own report, and no hang.
#include <sanitizer/common_interface_defs.h>
#include <stdlib.h>

static volatile char *volatile pointer;

static void on_death(void) {
  pointer = NULL;
  *pointer = 1;
}

int main(void) {
  __sanitizer_set_death_callback(on_death);
  pointer = malloc(1);
  free((void *)pointer);
  return *pointer;
}
