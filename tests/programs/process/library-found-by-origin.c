// mode: address hwaddress thread
// expect: clean
// flags: -Wl,--enable-new-dtags,-rpath,$ORIGIN
// library: -DUNUSED
// why: dlopen searches the run path of its real caller, and a library's globals can be defined anew.
#include <dlfcn.h>
#include <string.h>
#ifdef LIBRARY
char exported[5];
#else
int main(void) {
  for (int round = 0; round < 3; round++) {
    void *library = dlopen("libtest.so", RTLD_NOW);
    if (!library) return 1;
    memset(dlsym(library, "exported"), 1, 5);
    if (dlclose(library)) return 2;
  }
  return 0;
}
#endif
