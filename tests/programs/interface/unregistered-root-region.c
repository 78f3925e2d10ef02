// mode: address
// expect: has not been registered
// check: unregistered once
// why: a root region can be unregistered exactly once.
#include <sanitizer/lsan_interface.h>
#include <stdio.h>

int main(void) {
  static char region[64];
  __lsan_register_root_region(region, sizeof region);
  __lsan_unregister_root_region(region, sizeof region);
  fputs("unregistered once\n", stderr);
  __lsan_unregister_root_region(region, sizeof region);
}
