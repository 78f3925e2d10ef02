// mode: address
// expect: invalid-pointer-pair
// flags: -fsanitize=pointer-compare,pointer-subtract
// env: ASAN_OPTIONS=detect_invalid_pointer_pairs=2
// cases: heap global stack mixed null
// why: only pointers into one object have an order and a distance.
#include <stdlib.h>
char first[40], second[40];
int main(int argc, char **argv) {
  char one[40], other[40], *block = malloc(40), *another = malloc(40);
  switch (argv[1][0]) {
  case 'h': return block < another;
  case 'g': return first + argc - second;
  case 's': return one + argc >= other;
  case 'm': return block - one;
  default: return argv[2] < block;
  }
}
