// mode: address hwaddress
// expect: buffer-overflow
// expect hwaddress: ERROR: HWAddressSanitizer
// flags: -mllvm -prustsan-widen-atomics=32
// cases: heap stack global
// check: WRITE of size 1
// why: padding an object for a word atomic must not make the byte after it valid
#include <stdlib.h>

char global[3];

int main(int count, char **arguments) {
  char local[3] = {0}, *volatile block = calloc(3, 1);
  switch (arguments[1][0]) {
  case 'h':
    return __atomic_fetch_add(&block[count + 1], 1, __ATOMIC_SEQ_CST) & 0;
  case 's':
    return __atomic_fetch_add(&local[count + 1], 1, __ATOMIC_SEQ_CST) & 0;
  default:
    return __atomic_fetch_add(&global[count + 1], 1, __ATOMIC_SEQ_CST) & 0;
  }
}
