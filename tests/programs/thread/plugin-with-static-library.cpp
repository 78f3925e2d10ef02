// mode: thread
// expect: clean
// flags: -Wl,--as-needed
// library: -static-libstdc++
// exclusive: only thread mode intercepts these functions
// why: a program without a C++ library can load a plugin that has its own.
#ifdef LIBRARY
#include <stdexcept>

extern "C" int run() {
  try {
    throw std::runtime_error("caught");
  } catch (const std::exception &error) {
    return error.what()[0] != 'c';
  }
}
#else
#include <dlfcn.h>
#include <stdlib.h>

int main() { return ((int (*)())dlsym(dlopen(getenv("TEST_LIBRARY"), RTLD_NOW), "run"))(); }
#endif
