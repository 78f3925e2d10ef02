// mode: address hwaddress
// expect: READ of size 8
// check: in leaf
// check: in middle
// check: in main
// why: a check's cold path pushes its arguments in a function that has no frame of its own.
#include <stdlib.h>
__attribute__((noinline)) long leaf(long *p) { return p[2]; }
__attribute__((noinline)) long middle(long *p) { return leaf(p) * 3; }
int main(int argc, char **argv) { return middle(calloc(argc, 16)) == 7; }
