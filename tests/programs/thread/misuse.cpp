// mode: thread
// expect: WARNING: ThreadSanitizer: heap-use-after-free
// flags: -pthread
// check: WARNING: ThreadSanitizer: destroy of a locked mutex
// check: WARNING: ThreadSanitizer: unlock of an unlocked mutex
// check: WARNING: ThreadSanitizer: lock-order-inversion
// check: WARNING: ThreadSanitizer: signal-unsafe call inside of a signal
// check: WARNING: ThreadSanitizer: signal handler spoils errno
// check: Location is file descriptor
// check: WARNING: ThreadSanitizer: thread leak
// check: ThreadSanitizer: reported 8 warnings
// separate: its use after free would end the program
// why: each other kind of bug gets its report, and the program goes on.
#include "steps.h"
#include <errno.h>
#include <signal.h>
#include <unistd.h>

static void nest(pthread_mutex_t *outer, pthread_mutex_t *inner) {
  pthread_mutex_lock(outer), pthread_mutex_lock(inner);
  pthread_mutex_unlock(inner), pthread_mutex_unlock(outer);
}

int main() {
  volatile int *volatile freed = new int;
  delete freed;
  (void)*freed;

  static pthread_mutex_t mutexes[4];
  pthread_mutex_lock(&mutexes[0]), pthread_mutex_destroy(&mutexes[0]),
      pthread_mutex_unlock(&mutexes[0]);
  pthread_mutex_unlock(&mutexes[1]);
  nest(&mutexes[2], &mutexes[3]), nest(&mutexes[3], &mutexes[2]);

  signal(SIGUSR1, [](int) { escape(malloc(1)), errno = EIO, reach(1); });
  pthread_t sender = start([self = pthread_self()] { pthread_kill(self, SIGUSR1); });
  await(1), join(sender);

  int ends[2];
  assert(!pipe(ends));
  in_turn([&] { assert(write(ends[1], "x", 1) == 1); }, [&] { close(ends[1]); });

  static int unjoined;
  reach(0), start([] { __atomic_store_n(&unjoined, gettid(), __ATOMIC_RELAXED), reach(1); }),
      await(1);
  while (!tgkill(getpid(), __atomic_load_n(&unjoined, __ATOMIC_RELAXED), 0))
    sched_yield();
}
