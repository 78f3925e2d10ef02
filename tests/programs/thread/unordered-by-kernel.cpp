// mode: thread
// expect: data race
// cases: after-membarrier after-submission other-ring
// why: membarrier and io_uring order only what comes before them, and each ring is apart.
#include "ring.h"
#include "steps.h"
#include <linux/membarrier.h>

static volatile int data;

int main(int, char **argv) {
  CASE("after-membarrier") {
    syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0);
    pthread_t thread = start([] { reach(1), await(2), data = 1, reach(3); });
    await(1);
    syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
    reach(2), await(3), data = 2;
    return join(thread), 0;
  }
  Ring ring, other_ring;
  if (!ring.is_available())
    return in_turn([] { data = 1; }, [] { data = 2; }), 0;
  CASE("after-submission")
  in_turn([&] { ring.submit_first(IORING_OP_NOP), data = 1; }, [&] { ring.wait_for_first(), data = 2; });
  CASE("other-ring")
  in_turn([&] { data = 1, ring.submit_first(IORING_OP_NOP); },
          [&] { other_ring.submit_first(IORING_OP_NOP), other_ring.wait_for_first(), data = 2; });
}
