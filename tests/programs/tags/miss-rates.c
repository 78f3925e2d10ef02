// mode: hwaddress
// expect: clean
// why: neighbours and a slot's next block never share a tag, and others do less than 1 time in 32.
// Run by hand, it prints the rates.
#include <sanitizer/hwasan_interface.h>
#include <stdio.h>
#include <stdlib.h>
enum { BLOCKS = 256, ROUNDS = 100 };
static char *blocks[BLOCKS];
static int tag(void *pointer) { return __hwasan_get_tag_from_pointer(pointer); }
static char *address(void *pointer) { return __hwasan_tag_pointer(pointer, 0); }
static int by_address(const void *a, const void *b) {
  return (address(*(char **)a) > address(*(char **)b)) - (address(*(char **)a) < address(*(char **)b));
}
int main(void) {
  static const size_t sizes[] = {8, 100, 3000, 200000};
  for (int kind = 0; kind < 4; kind++) {
    long far = 0, far_missed = 0, late = 0, late_missed = 0;
    size_t size = sizes[kind];
    for (int round = 0; round < (size > 100000 ? 3 : ROUNDS); round++) {
      for (int i = 0; i < BLOCKS; i++) blocks[i] = malloc(size);
      qsort(blocks, BLOCKS, sizeof *blocks, by_address);
      for (int i = 1; i < BLOCKS; i++) {
        int touch = address(blocks[i]) - address(blocks[i - 1]) < size + size / 8 + 32;
        if (touch && tag(blocks[i]) == tag(blocks[i - 1])) return 1;
        for (int j = 0; j < i - 1; j++) far++, far_missed += tag(blocks[i]) == tag(blocks[j]);
      }
      for (int i = 0; i < BLOCKS; i++) free(blocks[i]);
    }
    for (int round = 0; round < ROUNDS; round++) {
      char *volatile stale = malloc(size);
      free(stale);
      for (int reuse = 1; reuse <= 100; reuse++) {
        char *volatile block = malloc(size);
        int missed = __hwasan_test_shadow(stale, 1) < 0;
        if (reuse == 1 && missed) return 2;
        late++, late_missed += missed;
        free(block);
      }
    }
    printf("%zu bytes: far overflow 1 in %ld, late use 1 in %ld\n", size, far / (far_missed + 1), late / (late_missed + 1));
    if (far_missed * 32 > far || late_missed * 32 > late) return 3;
  }
  return 0;
}
