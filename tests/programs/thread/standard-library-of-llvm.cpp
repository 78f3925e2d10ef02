// mode: thread
// expect: clean
// flags: -pthread -std=c++20 -stdlib=libc++
// cases: void-futures ready-at-exit shared-facets named-locale streams futures exceptions locales shared-pointers once
// exclusive: the other modes run the same program on libstdc++
// why: so is that of libc++.

// The installed shared library may be older than the headers, and lack their atomic waits.
#define WITHOUT_WAITS
#include "standard-library.cpp"
