// mode: thread
// expect: clean
// library: -static-libstdc++ -Wl,--exclude-libs,ALL
// why: A library that hides its own libstdc++ calls that copy's guard functions, and no interceptor.
#ifdef LIBRARY
extern "C" int get_table_size() {
  static int *table_size = new int(64);
  return *table_size;
}
#else
#include "steps.h"
#include <dlfcn.h>

int main() {
  auto get_table_size = (int (*)())dlsym(dlopen(getenv("TEST_LIBRARY"), RTLD_NOW), "get_table_size");
  auto check_size = [&] { assert(get_table_size() == 64); };
  in_turn(check_size, check_size);
}
#endif
