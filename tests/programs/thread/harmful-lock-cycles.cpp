// mode: thread
// expect: lock-order-inversion
// cases: live-local-mutex read-then-write write-after-harmless-cycle writer-preferring
// why: A cycle is reported while its locks live, and unless two readers meet at a lock that prefers them.
#include "steps.h"
#include <mutex>

static std::mutex global_mutex;

static void lock_nested(std::mutex &outer, std::mutex &inner) {
  std::lock_guard<std::mutex> outer_guard(outer), inner_guard(inner);
}

[[gnu::noinline]] static void lock_with_local(bool is_inverted_too) {
  std::mutex local_mutex;
  lock_nested(global_mutex, local_mutex);
  if (is_inverted_too)
    lock_nested(local_mutex, global_mutex);
}

using LockFunction = int(pthread_rwlock_t *);

static void lock_in_both_orders(pthread_rwlock_t *locks, LockFunction lock_outer, LockFunction lock_inner) {
  for (int index = 0; index < 2; index++) {
    lock_outer(&locks[index]), lock_inner(&locks[1 - index]);
    pthread_rwlock_unlock(&locks[0]), pthread_rwlock_unlock(&locks[1]);
  }
}

int main(int, char **argv) {
  pthread_rwlock_t locks[] = {PTHREAD_RWLOCK_INITIALIZER, PTHREAD_RWLOCK_INITIALIZER};
  CASE("live-local-mutex") lock_with_local(false), lock_with_local(true);
  CASE("read-then-write") lock_in_both_orders(locks, pthread_rwlock_rdlock, pthread_rwlock_wrlock);
  CASE("write-after-harmless-cycle") {
    lock_in_both_orders(locks, pthread_rwlock_rdlock, pthread_rwlock_rdlock);
    lock_in_both_orders(locks, pthread_rwlock_wrlock, pthread_rwlock_rdlock);
  }
  CASE("writer-preferring") {
    locks[0] = locks[1] = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    lock_in_both_orders(locks, pthread_rwlock_rdlock, pthread_rwlock_rdlock);
  }
}
