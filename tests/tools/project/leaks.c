// Has only errors that a leak checker ignores. One argument adds a leak, and two a crash.
#include "bug.h"
#include <stdlib.h>
#include <string.h>

int main(int count, char **arguments) {
  char *volatile block = calloc(1, 8);
  memcpy(block, block + 1, count + 1);
  free(block);
  if (count == 2)
    leak_block(24);
  return count == 3 ? *(volatile char *)arguments[count] : 0;
}
