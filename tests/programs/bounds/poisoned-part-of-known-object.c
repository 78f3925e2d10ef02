// mode: address
// expect: use-after-poison
// cases: global local copy
// why: an index within bounds still meets the shadow if the program may have poisoned the object.
#include <sanitizer/asan_interface.h>
#include <string.h>
static _Alignas(8) char pool[64];
int main(int argc, char **argv) {
  _Alignas(8) char scratch[64] = {0};
  __asan_poison_memory_region(pool + 16, 16);
  __asan_poison_memory_region(scratch + 16, 16);
  if (argv[1][0] == 'c') return *(volatile char *)memcpy(pool, scratch, 64);
  return argv[1][0] == 'g' ? pool[10 * argc] : scratch[10 * argc];
}
