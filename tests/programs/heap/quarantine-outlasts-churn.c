// mode: address
// expect: heap-use-after-free
// check: 4000-byte region
// check: in early
// why: a block stays out of use until 256 MiB more have been freed.
#include <stdlib.h>
static char *volatile stale, *volatile other;
__attribute__((noinline)) static void early(void) {
  free(stale = malloc(4000));
  other = 0;
}
int main(void) {
  early();
  for (int i = 0; i < (255 << 20) / 4008; i++) free(other = malloc(4000));
  for (int i = 0; i < 1000; i++) other = malloc(4000);
  return *stale;
}
