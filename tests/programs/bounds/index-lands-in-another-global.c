// mode: address hwaddress
// expect: global-buffer-overflow
// check: first
// why: the index jumps the redzone, but the compiler knows which object it is for.
#include <stdint.h>
int first[10], second[100];
int main(void) {
  volatile long index = ((intptr_t)&second[50] - (intptr_t)first) / 4;
  first[index] = 1;
  return 0;
}
