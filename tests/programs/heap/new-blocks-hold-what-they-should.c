// mode: address
// expect: clean
// env: ASAN_OPTIONS=quarantine_size_mb=0
// why: malloc fills a block as stock does, calloc zeroes a reused one, and realloc keeps the bytes.
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
static unsigned char *volatile block;
static int holds(size_t from, size_t to, int byte) {
  while (from < to && block[from] == byte) from++;
  return from >= to;
}
int main(void) {
  for (size_t size = 1; size < 3 << 20; size += size / 3 + 1) {
    block = malloc(size);
    if (!holds(0, size < 4096 ? size : 4096, 0xbe) || malloc_usable_size(block) != size) return 1;
    memset(block, 7, size);
    block = realloc(block, size + 9);
    if (!holds(0, size, 7) || (size < 4000 && !holds(size, size + 9, 0xbe))) return 2;
    free(block);
    block = calloc(size, 1);
    if (!holds(0, size, 0)) return 3;
    free(block);
  }
  return 0;
}
