// mode: thread
// expect: clean
// cases: robust-mutex membarrier-after-reader membarrier-before-reader ring-completion ring-write ring-read
// why: The kernel orders threads through robust mutexes, membarrier and io_uring.
#include "ring.h"
#include "steps.h"
#include <errno.h>
#include <linux/membarrier.h>

static volatile int data;

static void issue_barrier() { assert(!syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0)); }

int main(int, char **argv) {
  CASE("robust-mutex") {
    pthread_mutex_t mutex;
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&mutex, &attributes);
    in_turn([&] { pthread_mutex_lock(&mutex), data = 1; }, [&] {
      assert(pthread_mutex_lock(&mutex) == EOWNERDEAD);
      data = 2;
      pthread_mutex_consistent(&mutex), pthread_mutex_unlock(&mutex);
    });
  }
  if (strstr(argv[1], "membarrier") && !syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0)) {
    CASE("membarrier-after-reader") in_turn([] { assert(!data); }, [] { issue_barrier(), data = 1; });
    CASE("membarrier-before-reader") in_turn([] { data = 1, issue_barrier(); }, [] { assert(data); });
  }
  if (!strstr(argv[1], "ring"))
    return 0;
  Ring ring;
  int ends[2];
  char sent = 0, received;
  if (!ring.is_available() || pipe(ends))
    return 0;
  CASE("ring-completion")
  in_turn([&] { data = 1, ring.submit_first(IORING_OP_NOP); }, [&] { ring.wait_for_first(), data = 2; });
  CASE("ring-write")
  in_turn([&] { data = 1, ring.submit_first(IORING_OP_WRITE, ends[1], &sent), ring.wait_for_first(); },
          [&] { assert(read(ends[0], &received, 1) == 1), data = 2; });
  CASE("ring-read")
  in_turn([&] { data = 1, assert(write(ends[1], &sent, 1) == 1); },
          [&] { ring.submit_first(IORING_OP_READ, ends[0], &received), ring.wait_for_first(), data = 2; });
}
