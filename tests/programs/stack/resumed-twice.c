// mode: address hwaddress
// expect: clean
// cases: library assembly
// why: the code after a setjmp runs twice, so it must not work out a local's tag in a spill slot.
// Coroutine libraries write their setjmp in assembly, where the compiler does not know it for one.
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
static jmp_buf buffer;
static void *saved[8];
static int total;
static long *volatile seen;
__attribute__((noinline)) static void fill(long *first, long *second) {
  seen = first, *seen = 1;
  seen = second, *seen = 1;
}
__attribute__((noinline)) static void jump(long value) {
  total += value;
  if (value) longjmp(buffer, 1);
}
__attribute__((noinline)) static void resume(long value) {
  total += value;
  if (value)
    __asm__ volatile("mov (%0), %%rbx; mov 8(%0), %%rbp; mov 16(%0), %%r12; mov 24(%0), %%r13;"
                     "mov 32(%0), %%r14; mov 40(%0), %%r15; mov 48(%0), %%rsp; jmp *56(%0)"
                     : : "d"(saved), "a"(1) : "memory");
}
#define SAVE() ({ \
  int again; \
  __asm__ volatile("mov %%rbx, (%1); mov %%rbp, 8(%1); mov %%r12, 16(%1); mov %%r13, 24(%1);" \
                   "mov %%r14, 32(%1); mov %%r15, 40(%1); mov %%rsp, 48(%1);" \
                   "lea 1f(%%rip), %%rcx; mov %%rcx, 56(%1); xor %%eax, %%eax; 1:" \
                   : "=&a"(again) : "d"(saved) \
                   : "memory", "cc", "rcx", "rsi", "rdi", "r8", "r9", "r10", "r11"); \
  again; })
#define STEP(save, leave) { \
  long first, second, third, fourth; \
  fill(&first, &second); \
  fill(&third, &fourth); \
  int before = total; \
  if (before < 0) abort(); \
  if (!save) leave(second); \
  sum += before; }
#define FOUR(step) step step step step
#define STEPS(name, save, leave) __attribute__((noinline)) static int name(void) { \
  int sum = 0; \
  FOUR(FOUR(STEP(save, leave))) \
  return sum; }
STEPS(library, setjmp(buffer), jump)
STEPS(assembly, SAVE(), resume)
int main(int argc, char **argv) {
  return (strcmp(argv[1], "library") ? assembly() : library()) != 120;
}
