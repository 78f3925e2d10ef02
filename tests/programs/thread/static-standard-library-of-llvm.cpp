// mode: thread
// expect: clean
// flags: -pthread -std=c++20 -stdlib=libc++ -static-libstdc++
// cases: void-futures ready-at-exit shared-facets named-locale streams futures exceptions locales shared-pointers once waits
// exclusive: the other modes run the same program on libstdc++
// why: a static libc++ orders threads as the shared one does.
#include "standard-library.cpp"
