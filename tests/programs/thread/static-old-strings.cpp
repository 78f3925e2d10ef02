// mode: thread
// expect: clean
// flags: -pthread -std=c++17 -D_GLIBCXX_USE_CXX11_ABI=0 -static-libstdc++
// exclusive: nothing in it concerns the other modes
// why: the count of an old string's text is seen in a static library too.
#include "old-strings.cpp"
