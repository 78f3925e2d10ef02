// mode: address hwaddress
// expect: clean
// why: excluded and naked functions are left alone, and so are other address spaces.
#include <stdlib.h>
__attribute__((no_sanitize("address", "hwaddress"))) static int peek(volatile char *p) { return p[5]; }
__attribute__((naked)) static int zero(void) { __asm__("xor %eax, %eax; ret"); }
int main(void) {
  char *block = calloc(5, 1);
  peek(block);
  free(block);
  return zero() + (*(volatile long __seg_fs *)0 == 0);
}
