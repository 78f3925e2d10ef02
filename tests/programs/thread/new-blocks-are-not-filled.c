// mode: thread
// expect: clean
// exclusive: address mode fills new blocks, as stock's does
// separate: address mode's default applies
// why: programs that pass under stock's thread mode may count on a fresh block being zero.
#include <stdlib.h>
int main(void) {
  char *volatile block = malloc(1 << 22);
  int first = block[0];
  free(block);
  return first;
}
