// mode: address hwaddress
// expect: clean
// why: the distance to a block's reallocation may pass through memory or an opaque call.
#include <stdint.h>
#include <stdlib.h>
static intptr_t subtract(void *to, void *from) { return (intptr_t)to - (intptr_t)from; }
static intptr_t (*volatile measure_distance)(void *, void *) = subtract;
int main(void) {
  volatile size_t used = 8;
  char *buffer = calloc(16, 1);
  char *grown = realloc(buffer, 4096);
  volatile intptr_t distance = (intptr_t)grown - (intptr_t)buffer;
  ((volatile char *)buffer)[distance + used] = 1;
  ((volatile char *)buffer)[measure_distance(grown, buffer) + used] += 1;
  int is_wrong = grown[used] != 2;
  free(grown);
  return is_wrong;
}
