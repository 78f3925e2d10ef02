// mode: address hwaddress
// expect: Live Heap Allocations:
// check: 3000000 byte(s) (74%) in 3 allocation(s)
// check: in many
// check: 1000000 byte(s) (24%) in 1 allocation(s)
// check: in one
// why: The profile lists live blocks by their stack, the most bytes first.
#include <sanitizer/common_interface_defs.h>
#include <stdlib.h>

static void *volatile kept[5];
static volatile int count = 3;

__attribute__((noinline)) static void one(void) { kept[3] = malloc(1000000); }

__attribute__((noinline)) static void many(void) {
#pragma nounroll
  for (int index = 0; index < count; index++)
    kept[index] = malloc(1000000);
}

int main(void) {
  one();
  many();
  kept[4] = malloc(9000000);
  free(kept[4]);
  kept[4] = malloc(1);
  __sanitizer_print_memory_profile(90, 10);
  return 1;
}
