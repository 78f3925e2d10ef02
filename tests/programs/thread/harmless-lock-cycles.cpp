// mode: thread
// expect: clean
// flags: -std=c++17
// cases: local-mutex local-shared-mutex reconstructed-mutex read-locks readers-meet-at-one-lock
// why: A dead lock's edges do not pass to the next lock at its address, and readers do not block readers.
#include "steps.h"
#include <mutex>
#include <shared_mutex>

static std::mutex global_mutex;
static pthread_rwlock_t first_lock = PTHREAD_RWLOCK_INITIALIZER, second_lock = PTHREAD_RWLOCK_INITIALIZER;

template <class Outer, class Inner> static void lock_nested(Outer &outer, Inner &inner) {
  std::lock_guard<Outer> outer_guard(outer);
  std::lock_guard<Inner> inner_guard(inner);
}

template <class Mutex> [[gnu::noinline]] static void lock_with_local(bool is_global_first) {
  Mutex local_mutex;
  is_global_first ? lock_nested(global_mutex, local_mutex) : lock_nested(local_mutex, global_mutex);
}

using LockFunction = int(pthread_rwlock_t *);

static void lock_pair(LockFunction lock_outer, pthread_rwlock_t *outer, LockFunction lock_inner, pthread_rwlock_t *inner) {
  lock_outer(outer), lock_inner(inner);
  pthread_rwlock_unlock(inner), pthread_rwlock_unlock(outer);
}

int main(int, char **argv) {
  for (int round = 0; round < 4; round++) {
    CASE("local-mutex") lock_with_local<std::mutex>(round % 2);
    CASE("local-shared-mutex") lock_with_local<std::shared_mutex>(round % 2);
    CASE("reconstructed-mutex") {
      alignas(std::mutex) static char storage[sizeof(std::mutex)];
      std::mutex &mutex = *new (storage) std::mutex;
      round % 2 ? lock_nested(global_mutex, mutex) : lock_nested(mutex, global_mutex);
    }
  }
  CASE("read-locks") {
    lock_pair(pthread_rwlock_rdlock, &first_lock, pthread_rwlock_rdlock, &second_lock);
    lock_pair(pthread_rwlock_rdlock, &second_lock, pthread_rwlock_rdlock, &first_lock);
  }
  CASE("readers-meet-at-one-lock") {
    lock_pair(pthread_rwlock_wrlock, &first_lock, pthread_rwlock_rdlock, &second_lock);
    lock_pair(pthread_rwlock_rdlock, &second_lock, pthread_rwlock_wrlock, &first_lock);
  }
}
