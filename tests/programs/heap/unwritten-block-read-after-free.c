// mode: address hwaddress
// expect: use-after-free
// why: the optimizer must not delete a block because nothing was ever stored in it.
#include <stdlib.h>
int main(void) {
  int *numbers = malloc(6 * sizeof(int));
  free(numbers);
  return numbers[2];
}
