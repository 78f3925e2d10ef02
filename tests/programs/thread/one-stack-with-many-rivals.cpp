// mode: thread
// expect: data race
// flags: -pthread
// check: common_writer
// check: rare_writer
// check: reported 2 warnings
// why: a place that has raced a thousand times with one other is still reported with a second.
#include "steps.h"

static volatile long table[1001];

__attribute__((noinline)) static void common_writer(int index) { table[index] = 1; }
__attribute__((noinline)) static void rare_writer(int index) { table[index] = 2; }
__attribute__((noinline)) static void reader(int index) { escape((void *)table[index]); }

int main() {
  in_turn(
      [] {
#pragma nounroll
        for (int index = 0; index < 1000; index++)
          common_writer(index);
        rare_writer(1000);
      },
      [] {
#pragma nounroll
        for (int index = 0; index <= 1000; index++)
          reader(index);
      });
}
