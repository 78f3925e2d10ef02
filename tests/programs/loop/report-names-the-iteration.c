// mode: address hwaddress
// expect: WRITE of size 8
// check: report-names-the-iteration.c:10
// why: when a range is dirty, the report is of the first access that is really bad.
#include <stdlib.h>
__attribute__((noinline)) void copy(long *to, const int *from, long count) {
#pragma clang loop unroll(disable) vectorize(disable)
  for (long i = 0; i < count; i++) {
    int value = from[i];
    to[i] = value;
  }
}
int main(int argc, char **argv) {
  copy(malloc(50 * sizeof(long)), calloc(60, sizeof(int)), 70 + argc);
  return 0;
}
