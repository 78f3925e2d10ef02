// mode: address
// expect: clean
// flags: -fsanitize=pointer-compare,pointer-subtract
// env: ASAN_OPTIONS=detect_invalid_pointer_pairs=2
// why: an object's end, poison inside it, and the optimizer's own tests for overlap are all lawful.
#include <sanitizer/asan_interface.h>
#include <stdlib.h>
char global[3 << 20];
__attribute__((noinline)) static long span(char *start, char *end) {
  return start < end ? end - start : 0;
}
__attribute__((noinline)) static void add(char *to, char *from, int count) {
  for (int i = 0; i < count; i++) to[i] += from[i];
}
int main(int argc, char **argv) {
  char local[61] = {0}, *block = calloc(61, 1);
  __asan_poison_memory_region(global + 64, 64);
  add(block, local, 60 + argc);
  long all = span(local, local + 61) + span(block, block + 61) + span(global, global + sizeof global);
  free(block);
  return all != 122 + sizeof global;
}
