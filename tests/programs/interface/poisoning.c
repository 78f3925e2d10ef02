// mode: address
// expect: use-after-poison
// check: the queries agree
// check: WRITE of size 8
// why: a pool can poison and unpoison its own memory, and ask what is poisoned.
#include <sanitizer/asan_interface.h>
#include <stdio.h>
#include <stdlib.h>
int main(void) {
  char *volatile pool = malloc(1000);
  __asan_poison_memory_region(pool, 1000);
  __asan_unpoison_memory_region(pool + 200, 301);
  if (__asan_region_is_poisoned(pool + 200, 301) || __asan_region_is_poisoned(pool + 200, 400) != pool + 501) return 0;
  if (!__asan_address_is_poisoned(pool + 199) || __asan_address_is_poisoned(pool + 500)) return 0;
  *(volatile long *)(pool + 488) = 1;
  fputs("the queries agree\n", stderr);
  *(volatile long *)(pool + 496) = 1;
}
