// mode: address
// expect: heap-use-after-free on address
// check: freed by thread
// cases: start interior end earlier-block
// why: a block larger than the quarantine stays detectable, and displaces no other block.
#include <stdlib.h>
#include <string.h>
enum { SIZE = 600 << 20 };
static char *volatile small, *volatile large;
int main(int argc, char **argv) {
  free(small = malloc(100));
  for (int round = 0; round < 7; round++) {
    large = malloc(SIZE);
    large[SIZE / 2] = 1;
    free(large);
  }
  if (!strcmp(argv[1], "earlier-block")) return *small;
  return large[!strcmp(argv[1], "start") ? 0 : !strcmp(argv[1], "end") ? SIZE - 1 : SIZE / 2];
}
