// mode: address
// expect: stack-buffer-overflow
// flags: -fsanitize-recover=address
// env: ASAN_OPTIONS=halt_on_error=0
// check: WRITE of size 4
// check: heap-use-after-free
// why: with recovery, a stray write lands in a redzone and later bugs are reported too.
#include <stdlib.h>
int main(int argc, char **argv) {
  volatile int local[4];
  local[3 + argc] = 1;
  char *volatile block = malloc(1);
  free(block);
  *block = 1;
  return 1;
}
