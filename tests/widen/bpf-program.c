// A socket filter that does each operation that needs a retry loop, on a global word.
#include "bpf-state.h"

struct state state = {{1, 250, 3, 4}, {0x1234, 0x5678}};
unsigned long long prustsan_failed_atomics;

#define ORDER __ATOMIC_SEQ_CST

__attribute__((section("socket"))) int run_operations(void *context) {
  unsigned char expected = 9;
  state.results[0] = __atomic_fetch_add(&state.bytes[1], 10, ORDER);
  state.results[1] = __atomic_fetch_sub(&state.bytes[0], 2, ORDER);
  state.results[2] = __atomic_exchange_n(&state.bytes[2], 77, ORDER);
  state.results[3] = __atomic_compare_exchange_n(&state.bytes[2], &expected, 5, 0, ORDER, ORDER);
  state.results[4] = __atomic_compare_exchange_n(&state.bytes[2], &expected, 6, 0, ORDER, ORDER);
  state.results[5] = __atomic_fetch_max((signed char *)&state.bytes[0], 7, ORDER);
  state.results[6] = __atomic_fetch_min(&state.bytes[3], 2, ORDER);
  state.results[7] = __atomic_fetch_nand(&state.halves[0], 0xff, ORDER);
  return 0;
}

// The verifier walks a bounded loop's body once for each iteration.
__attribute__((section("socket"))) int add_in_loop(void *context) {
#pragma clang loop unroll(disable)
  for (int index = 0; index < ADDS_PER_RUN; index++)
    __atomic_fetch_add(&state.counters[0], 1, ORDER);
  return 0;
}

// Depending on the kernel, an exhausted budget either takes the jump or ends the program.
__attribute__((section("socket"))) int add_without_budget(void *context) {
  for (;;) asm volatile goto("may_goto %l0" :::: exhausted);
exhausted:
  state.late_add_count++;
  __atomic_fetch_add(&state.counters[0], 1, ORDER);
  return 0;
}
