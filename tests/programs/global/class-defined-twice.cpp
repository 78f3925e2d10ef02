// mode: address hwaddress
// expect: odr-violation
// flags: -rdynamic
// library: -DAGAIN
// check: Shape
// why: a class with no static member shows its second definition only by its vtable.
#include <cstdlib>
#include <dlfcn.h>
struct Shape {
  virtual int corners();
};
int Shape::corners() { return 4; }
#ifndef LIBRARY
int main() { return !dlopen(getenv("TEST_LIBRARY"), RTLD_NOW); }
#endif
