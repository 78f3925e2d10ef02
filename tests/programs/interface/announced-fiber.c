// mode: address
// expect: heap-use-after-free
// check: previously allocated by thread T0 here:
// check: in deep
// check: in on_fiber
// why: once a switch is announced, a stack is followed over all of the fiber's pages.
#include <sanitizer/common_interface_defs.h>
#include <stdlib.h>
#include <ucontext.h>
enum { STACK = 1 << 20 };
static ucontext_t home, fiber;
static char *volatile block;
__attribute__((noinline)) static void deep(int size) {
  char room[size];
  block = room;
  block = malloc(8);
}
static void on_fiber(void) {
  const void *home_bottom;
  size_t home_size;
  __sanitizer_finish_switch_fiber(0, &home_bottom, &home_size);
  deep(home_size ? 20000 : 1);
  __sanitizer_start_switch_fiber(0, home_bottom, home_size);
}
int main(void) {
  void *saved;
  getcontext(&fiber);
  fiber.uc_stack = (stack_t){.ss_sp = malloc(STACK), .ss_size = STACK};
  fiber.uc_link = &home;
  makecontext(&fiber, on_fiber, 0);
  __sanitizer_start_switch_fiber(&saved, fiber.uc_stack.ss_sp, STACK);
  swapcontext(&home, &fiber);
  __sanitizer_finish_switch_fiber(saved, 0, 0);
  free(block);
  return *block;
}
