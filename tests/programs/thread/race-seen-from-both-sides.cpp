// mode: thread
// expect: WARNING: ThreadSanitizer: data race
// check: ThreadSanitizer: reported 1 warnings
// cases: direct called-back
// why: Two places are reported once, whichever of them comes first each time. That holds too where
// a past stack ends in prebuilt code and a current one goes on through it.
#include "steps.h"

static long targets[2];
static volatile int rounds = 2;

struct Turn {
  int round, step;
};

static int write_in_turn(const void *key, const void *) {
  const Turn *turn = static_cast<const Turn *>(key);
  await(turn->step);
  targets[turn->round] = turn->step;
  escape(targets);
  reach(turn->step + 1);
  return 0;
}

static void take_turns(int side, bool is_called_back) {
  // Through a pointer, since the header has an inline form.
  auto *volatile search = bsearch;
  for (int round = 0; round < rounds; round++) {
    Turn turn = {round, 2 * round + (round + side) % 2};
    if (is_called_back)
      search(&turn, &turn, 1, sizeof turn, write_in_turn);
    else
      write_in_turn(&turn, nullptr);
  }
}

int main(int, char **argv) {
  bool is_called_back = !strcmp(argv[1], "called-back");
  pthread_t thread = start([=] { take_turns(1, is_called_back); });
  take_turns(0, is_called_back);
  join(thread);
}
