// mode: hwaddress
// expect: tag-mismatch
// check: Cause: use-after-free
// check: 40-byte region
// check: freed by thread T0 here:
// check: in first_life
// why: a report describes the block that the pointer came from, not the one now in its place.
#include <stdlib.h>
static char *volatile stale, *volatile fresh;
__attribute__((noinline)) static void first_life(void) {
  free(stale = malloc(40));
  fresh = 0;
}
int main(void) {
  first_life();
  fresh = malloc(41);
  return stale[3];
}
