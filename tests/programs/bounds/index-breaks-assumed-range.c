// mode: address hwaddress
// expect: global-buffer-overflow
// cases: assume unreachable odd-limit
// why: the optimizer derives a range for each index that holds only without undefined behaviour.
#include <string.h>
#define NOINLINE __attribute__((noinline))
static volatile int sixteen[16];
static volatile long zero;

NOINLINE void index_after_assume(unsigned long index) {
  __builtin_assume(index < 16);
  sixteen[index] = 1;
}
NOINLINE void index_after_unreachable(unsigned long index) {
  if (index >= 16) __builtin_unreachable();
  sixteen[index] = 1;
}
NOINLINE void fill_pairs(unsigned long limit) {
  for (unsigned long index = 0; index != (limit & 7); index += 2) sixteen[index] = 1;
}

int main(int argc, char **argv) {
  if (!strcmp(argv[1], "assume")) index_after_assume(16 + zero);
  if (!strcmp(argv[1], "unreachable")) index_after_unreachable(16 + zero);
  if (!strcmp(argv[1], "odd-limit")) fill_pairs(3 + zero);
}
