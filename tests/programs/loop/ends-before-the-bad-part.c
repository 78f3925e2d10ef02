// mode: address hwaddress
// expect: clean
// why: a loop's range may run past the end, or start at garbage, where the loop does not go.
#include <stdlib.h>
__attribute__((noinline)) long find(const int *values, long limit, int wanted) {
  long i = 0;
  while (i < limit && values[i] != wanted) i++;
  return i;
}
__attribute__((noinline)) void blend(int *values, const int *extra, long count) {
  for (long i = 0; i < count; i++)
    if (values[i] < 0) values[i] = extra[i] + *extra;
}
int main(void) {
  int *values = calloc(20, sizeof(int));
  values[19] = 7;
  blend(values, (int *)0xabababababababab, 20);
  int wrong = find(values, 100, 7) != 19 || find(values, 1L << 62, 7) != 19;
  free(values);
  return wrong;
}
