// mode: address hwaddress
// expect: heap-buffer-overflow
// why: `index >= first` always holds when first is 0, although `inbounds` implies a trip count.
#include <stdlib.h>
__attribute__((noinline)) void shift_right(unsigned *values, size_t first, size_t last) {
  for (size_t index = last; index >= first; index--) values[index + 1] = values[index];
}
int main(void) {
  volatile size_t first = 0, last = 100;
  unsigned *values = calloc(256, sizeof *values);
  shift_right(values, first, last);
  free(values);
}
