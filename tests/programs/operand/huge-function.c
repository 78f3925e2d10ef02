// mode: address hwaddress
// expect: WRITE of size 1
// check: in fill
// why: a function too large for inline tests is still checked, to its last access.
#include <stdlib.h>
#define THREE(x) x x x
#define TEN(x) x x x x x x x x x x
__attribute__((noinline)) void fill(volatile char *p) { THREE(TEN(TEN(TEN(TEN(*p++ = 1;))))) }
int main(int argc, char **argv) { fill(malloc(30000 - argc)); }
