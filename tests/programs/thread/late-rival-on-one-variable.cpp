// mode: thread
// expect: data race
// flags: -pthread
// check: common_writer
// check: rare_writer
// check: reported 2 warnings
// why: a place that has raced hundreds of times on one variable is still reported with a new rival.
#include "steps.h"

static volatile long shared;
static volatile int rounds = 300;

__attribute__((noinline)) static void common_writer() { shared = 1; }
__attribute__((noinline)) static void rare_writer() { shared = 2; }
__attribute__((noinline)) static void follower() { shared = 3; }

int main() {
#pragma nounroll
  for (int round = 1; round <= rounds; round++)
    in_turn([=] { round < rounds ? common_writer() : rare_writer(); }, follower);
}
