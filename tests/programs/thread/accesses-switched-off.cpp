// mode: thread
// expect: clean
// flags: -pthread -fno-sanitize-thread-memory-access
// exclusive: it has a race
// why: clang's flag that leaves plain accesses unchecked has that effect.
#include "steps.h"

static volatile int shared;

int main() {
  in_turn([] { shared = 1; }, [] { shared = 2; });
}
