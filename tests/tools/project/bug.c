#include "bug.h"
#include <stdlib.h>

int use_block(int after_free) {
  int *volatile block = calloc(1, sizeof(int));
  if (after_free)
    free(block);
  int value = *block; // The tests know this line's number.
  if (!after_free)
    free(block);
  return value;
}

void leak_block(int size) {
  static void *volatile last;
  last = malloc(size);
  if (last)
    last = NULL;
}
