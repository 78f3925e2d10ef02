// mode: address
// expect: use-after-poison
// env: ASAN_OPTIONS=protect_shadow_gap=0
// check: filled
// why: a GPU driver maps memory at low addresses of its choice, and that memory is checked too.
#include <sanitizer/asan_interface.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
int main(int argc, char **argv) {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS, both = PROT_READ | PROT_WRITE;
  char *forced = mmap((void *)(8L << 30), 8192, both, flags | MAP_FIXED, -1, 0);
  char *hinted = mmap((void *)(1L << 40), 8192, both, flags | MAP_FIXED_NOREPLACE, -1, 0);
  memset(forced, 1, 8192 * argc);
  memcpy(hinted, forced, 8192 * argc);
  fputs("filled\n", stderr);
  __asan_poison_memory_region(forced + 64, 64);
  return forced[99 + argc];
}
