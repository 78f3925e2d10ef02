// mode: hwaddress
// expect: 7777 accesses passed
// check: tag-mismatch
// cases: untouched-after-free touched-after-free huge-after-free reused overflow wrong-tag retagged
// why: valid accesses pass wherever they first touch a large block, and invalid ones fail whether its shadow was written or not.
#include <assert.h>
#include <sanitizer/hwasan_interface.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char *volatile block, *volatile other;

int main(int argc, char **argv) {
  const char *name = argv[1];
  size_t size = (!strcmp(name, "huge-after-free") ? 100 << 20 : 4 << 20) + 5, middle = size / 2;
  block = malloc(size);
  for (int index = 0; index < 7777; index++) block[index * 131L] = 1;
  memset(block + size - 200000, 1, 200000);
  assert(__hwasan_test_shadow(block + middle + 100000, size - middle - 100000) == -1);
  fputs("7777 accesses passed\n", stderr);
  if (!strcmp(name, "overflow")) return block[size];
  if (!strcmp(name, "wrong-tag")) return ((char *)__hwasan_tag_pointer(block, __hwasan_get_tag_from_pointer(block) ^ 1))[middle];
  if (!strcmp(name, "retagged")) {
    __hwasan_tag_memory(block + middle / 16 * 16 - 65536, 0, 131072);
    return block[middle];
  }
  free(block);
  if (!strcmp(name, "reused")) other = malloc(size);
  return block[!strcmp(name, "touched-after-free") ? 500000 : middle];
}
