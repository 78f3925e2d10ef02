// mode: address
// expect: clean
// env: ASAN_OPTIONS=strict_init_order=1
// flags: -rdynamic
// library: -DOPENED
// exclusive: it is about an option of address mode
// why: a library that is opened from main comes after the program's globals, however it was linked.
#include <cstdlib>
#include <dlfcn.h>
int answer();
#ifdef LIBRARY
int copy = answer();
#else
int value = std::atoi(std::getenv("TEST_LIBRARY")) + 42;
int answer() { return value; }
int main() { return !dlopen(std::getenv("TEST_LIBRARY"), RTLD_NOW); }
#endif
