// mode: thread
// expect: data race
// flags: -pthread -rdynamic
// library: -O1
// cases: already-loaded constructor
// why: opening a library that is already loaded orders nothing, and a constructor may race with a thread that opens none.
#ifdef LIBRARY
extern volatile int value;
__attribute__((constructor)) static void set_value() { value = 3; }
#else
#include "steps.h"
#include <dlfcn.h>

volatile int value;

static void open_plugin() { assert(dlopen(getenv("TEST_LIBRARY"), RTLD_NOW)); }

int main(int, char **argv) {
  CASE("already-loaded") {
    open_plugin();
    in_turn([] { value = 1, open_plugin(); }, [] { open_plugin(), value = 2; });
  }
  CASE("constructor") {
    in_turn(open_plugin, [] { value = 2; });
  }
}
#endif
