// mode: address hwaddress
// expect: heap-buffer-overflow
// expect hwaddress: tag-mismatch
// why: the compiler's trip count assumes that the counter meets its end, but it steps over it.
#include <stdlib.h>
__attribute__((noinline)) void mark(char *bytes, long count) {
#pragma clang loop unroll(disable) vectorize(disable)
  for (long i = 0; i != count; i += 2) bytes[i] = 1;
}
int main(int argc, char **argv) {
  mark(malloc(40), 38 + argc);
  return 0;
}
