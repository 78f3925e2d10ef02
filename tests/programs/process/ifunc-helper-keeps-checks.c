// mode: address hwaddress
// expect: heap-buffer-overflow
// why: a function that an ifunc resolver calls is still checked for its other callers.
#include <stdlib.h>
__attribute__((noinline)) void clear_element(volatile int *values, int index) { values[index] = 0; }
static int return_zero(void) { return 0; }
static void *resolve_function(void) {
  int values[2];
  clear_element(values, 1);
  return return_zero;
}
int call_resolved(void) __attribute__((ifunc("resolve_function")));
int main(void) { clear_element(malloc(2 * sizeof(int)), 2 + call_resolved()); }
