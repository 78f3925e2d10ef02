// mode: hwaddress
// expect: clean
// flags: -O3 -flto=thin -fuse-ld=lld -x c %dir/fill-values.inc
// exclusive: only hwaddress mode untags pointers
// why: link-time optimization turns a hoisted loop into a library call on the untagged pointer.
#include <stdlib.h>
void fill_values(int *values, long count, int value);
void copy_values(int *to, const int *from, long count, long scale);
int main(void) {
  volatile long count = 1000;
  int *volatile values = malloc(count * sizeof(int));
  fill_values(values, count, 0);
  copy_values(values, values + count / 2, count / 2, 1);
  int last = values[count - 1];
  free(values);
  return last;
}
