// mode: address
// expect: heap-use-after-free
// check: allocated
// check: in strdup
// check: in make_name
// flags: -fno-builtin -fno-optimize-sibling-calls
// why: libc's strdup keeps no frame record, which would hide who asked for the block.
#include <stdlib.h>
#include <string.h>
__attribute__((noinline)) static char *make_name(void) { return strdup("name"); }
int main(void) {
  char *volatile name = make_name();
  free(name);
  return name[0];
}
