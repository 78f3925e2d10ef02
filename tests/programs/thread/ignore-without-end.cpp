// mode: thread
// expect: thread finished with ignores enabled
// flags: -pthread
// check: begin_ignoring
// cases: main other
// why: an annotation that is never ended hides races, so it is reported.
#include "steps.h"

extern "C" void AnnotateIgnoreReadsBegin(const char *, int);

__attribute__((noinline)) static void begin_ignoring() { AnnotateIgnoreReadsBegin("", 0); }

int main(int, char **argv) {
  CASE("main") { begin_ignoring(); }
  CASE("other") { join(start(begin_ignoring)); }
}
