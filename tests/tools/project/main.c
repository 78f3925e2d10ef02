// One argument brings a use after free, and two a signed overflow.
#include "bug.h"
#include <limits.h>

int main(int count, char **arguments) {
  volatile int sum = INT_MAX - 2;
  sum += count;
  return use_block(count == 2);
}
