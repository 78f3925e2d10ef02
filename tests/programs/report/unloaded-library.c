// mode: address hwaddress
// expect: in main
// check: in release_block
// check: unloaded-library.c:13
// library: -g
// why: A stack keeps its symbols after its library is gone and another is loaded.
#include <dlfcn.h>
#include <stdlib.h>

#ifdef LIBRARY
__attribute__((disable_tail_calls)) void release_block(void *block) {
  // The report names the next line.
  free(block);
}
#else
int main(void) {
  volatile char *volatile block = malloc(8);
  void *library = dlopen(getenv("TEST_LIBRARY"), RTLD_NOW);
  ((void (*)(volatile void *))dlsym(library, "release_block"))(block);
  dlclose(library);
  dlopen("libutil.so.1", RTLD_NOW);
  return block[0];
}
#endif
