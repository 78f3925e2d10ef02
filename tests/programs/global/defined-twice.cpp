// mode: address hwaddress
// expect: odr-violation
// flags: -rdynamic
// library: -DLONGER
// check: size=80 'shared::table'
// check: size=40 'shared::table'
// why: a program and a library that both define a global are told so, with each one's size.
#include <cstdlib>
#include <dlfcn.h>
namespace shared {
#ifdef LONGER
int table[20];
#else
int table[10];
#endif
} // namespace shared
#ifndef LIBRARY
int main() { return !dlopen(getenv("TEST_LIBRARY"), RTLD_NOW); }
#endif
