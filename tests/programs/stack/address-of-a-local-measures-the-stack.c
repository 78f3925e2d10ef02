// mode: address hwaddress
// expect: clean
// why: coroutine libraries and interpreters compare a local's address with the bounds of the stack.
#include <stdint.h>
#include <stdlib.h>
#include <ucontext.h>
enum { STACK = 1 << 18 };
static ucontext_t home, fiber;
static uintptr_t bottom;
__attribute__((noinline)) static size_t room_left(void) {
  volatile char probe;
  uintptr_t here = (uintptr_t)&probe;
  if (here < bottom || here > bottom + STACK)
    abort();
  return 1;
}
static void on_fiber(void) { room_left(); }
int main(void) {
  getcontext(&fiber);
  fiber.uc_stack = (stack_t){.ss_sp = malloc(STACK), .ss_size = STACK};
  fiber.uc_link = &home;
  bottom = (uintptr_t)fiber.uc_stack.ss_sp;
  makecontext(&fiber, on_fiber, 0);
  swapcontext(&home, &fiber);
  free(fiber.uc_stack.ss_sp);
}
