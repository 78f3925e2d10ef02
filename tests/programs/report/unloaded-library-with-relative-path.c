// mode: address hwaddress
// expect: in main
// check: in release_block
// library: -g
// why: a library that was opened by a relative path keeps its symbols after `chdir` and `dlclose`.
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef LIBRARY
__attribute__((disable_tail_calls)) void release_block(void *block) { free(block); }
#else
int main(void) {
  volatile char *volatile block = malloc(8);
  char *directory = strdup(getenv("TEST_LIBRARY")), *separator = strrchr(directory, '/'), relative_path[4096] = ".";
  strcat(relative_path, separator);
  *separator = 0;
  chdir(directory);
  void *library = dlopen(relative_path, RTLD_NOW);
  chdir("/");
  ((void (*)(volatile void *))dlsym(library, "release_block"))(block);
  dlclose(library);
  return block[0];
}
#endif
