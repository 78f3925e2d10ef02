// mode: thread
// expect: clean
// flags: -pthread
// cases: earlier-stack global
// why: a suppression may name a caller on the earlier side, or the variable.
#include "steps.h"

extern "C" const char *__tsan_default_suppressions() { return "race:known_*\nrace:^tally$\n"; }

long data, tally;
__attribute__((noinline)) void touch(long *place) { ++*place; }
__attribute__((noinline)) void known_caller() { touch(&data); }

int main(int, char **argv) {
  CASE("earlier-stack") {
    in_turn(known_caller, [] { touch(&data); });
  }
  CASE("global") {
    in_turn([] { touch(&tally); }, [] { touch(&tally); });
  }
}
