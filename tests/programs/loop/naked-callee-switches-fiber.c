// mode: address hwaddress
// expect: heap-use-after-free
// expect hwaddress: tag-mismatch
// why: a naked function that switches stacks lets another fiber free the block between two accesses.
#include <stdlib.h>
static void *main_stack_pointer, *fiber_stack_pointer;
static int *volatile shared_counter;
static _Alignas(16) void *fiber_stack[1 << 15];

__attribute__((naked, noinline)) void switch_stack(void **save, void *load) {
  __asm__("push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
          "mov %rsp, (%rdi); mov %rsi, %rsp\n"
          "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret");
}

static void run_fiber(void) {
  free(shared_counter);
  switch_stack(&fiber_stack_pointer, main_stack_pointer);
}

__attribute__((noinline)) int count_across_yield(int *counter) {
  *counter += 1;
  switch_stack(&main_stack_pointer, fiber_stack_pointer);
  return *counter;
}

int main(void) {
  void **top = fiber_stack + (1 << 15) - 64;
  top[6] = (void *)run_fiber;
  fiber_stack_pointer = top;
  shared_counter = calloc(1, sizeof(int));
  volatile int result = count_across_yield(shared_counter);
  (void)result;
}
