// mode: address hwaddress
// expect: stack-buffer-
// cases: 1000 8 -1 -40
// check: table
// why: a local whose address goes nowhere has no redzones, and is compared with its bounds.
#include <stdlib.h>
int main(int argc, char **argv) {
  int table[8] = {0};
  table[argc] = 1;
  return table[atoi(argv[1])];
}
