// mode: address hwaddress thread
// expect: clean
// library: -DUNUSED
// why: a deep-bound library looks in libc first, and must still reach our free.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#ifdef LIBRARY
char *swap(char *given) {
  char *volatile copy = strdup(given), *made = malloc(8);
  free(copy), free(given);
  return made;
}
#else
int main(void) {
  void *library = dlopen(getenv("TEST_LIBRARY"), RTLD_NOW | RTLD_DEEPBIND);
  char *(*swap)(char *) = (char *(*)(char *))dlsym(library, "swap");
  free(swap(strdup("text")));
  return dlclose(library);
}
#endif
