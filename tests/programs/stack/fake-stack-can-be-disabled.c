// mode: address
// env: ASAN_OPTIONS=detect_stack_use_after_return=0
// expect: stack-buffer-overflow
// check: 'buffer'
// flags: -g
// why: without the fake stack, an escaping local is on the real stack and keeps its redzones.
#include <assert.h>
#include <stdint.h>
static char *volatile escaped;
__attribute__((noinline)) static int write_at(int index) {
  char buffer[24];
  escaped = buffer;
  assert((uintptr_t)__builtin_frame_address(0) - (uintptr_t)escaped < 4096);
  return escaped[index] = index;
}
int main(void) {
  for (int index = 0; index <= 24; index++) assert(write_at(index) == index);
}
