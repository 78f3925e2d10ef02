// mode: thread
// expect: clean
// flags: -pthread -std=c++20 -latomic -Wno-atomic-alignment -Wno-sync-alignment
// cases: mutex-forms spin rwlock semaphore once barrier condition cancel-in-wait join-forms key-destructor guard release-sequence own-store fence-to-load store-to-fence failed-exchange float wide struct unchecked signal-setup stack-reuse timer
// exclusive: it tests what orders threads
// why: each way to synchronise orders a write before a later one.
#include "steps.h"
#include <atomic>
#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <time.h>
using enum std::memory_order;

static long data;
static void touch() { data++, escape(&data); }

static timespec in_a_minute(clockid_t clock) {
  timespec time;
  clock_gettime(clock, &time);
  time.tv_sec += 60;
  return time;
}

template <class Release, class Acquire> static void through(Release release, Acquire acquire) {
  in_turn([&] { touch(), release(); }, [&] { acquire(), touch(); });
}

template <class Lock, class Unlock> static void under(Lock lock, Unlock unlock) {
  auto section = [&] { assert(!lock()), touch(), unlock(); };
  in_turn(section, section);
}

template <class Value> static void through_value(Value value) {
  static std::atomic<Value> cell;
  through([&] { cell.store(value, release); }, [&] { cell.load(acquire); });
  through([&] { cell.exchange(value, release); },
          [&] { cell.compare_exchange_strong(value, value); });
}

static std::atomic<int> flag;
__attribute__((no_sanitize("thread"))) static void raise_unchecked() {
  __atomic_store_n((int *)&flag, 1, __ATOMIC_RELEASE);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static sem_t semaphore;
static int unlock(void) { return pthread_mutex_unlock(&mutex); }

int main(int, char **argv) {
  const timespec real = in_a_minute(CLOCK_REALTIME), steady = in_a_minute(CLOCK_MONOTONIC);
  sem_init(&semaphore, 0, 0);
  CASE("mutex-forms") {
    under([&] { return pthread_mutex_trylock(&mutex); }, unlock);
    under([&] { return pthread_mutex_timedlock(&mutex, &real); }, unlock);
    under([&] { return pthread_mutex_clocklock(&mutex, CLOCK_MONOTONIC, &steady); }, unlock);
  }
  CASE("spin") {
    pthread_spinlock_t lock;
    pthread_spin_init(&lock, 0);
    under([&] { return pthread_spin_lock(&lock); }, [&] { pthread_spin_unlock(&lock); });
    under([&] { return pthread_spin_trylock(&lock); }, [&] { pthread_spin_unlock(&lock); });
  }
  CASE("rwlock") {
    pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
    auto read = [&] {
      pthread_rwlock_rdlock(&lock), assert(data >= 0), pthread_rwlock_unlock(&lock);
    };
    auto write = [&] {
      pthread_rwlock_timedwrlock(&lock, &real), touch(), pthread_rwlock_unlock(&lock);
    };
    in_turn(read, write);
    in_turn(write, read);
  }
  CASE("semaphore") {
    through([] { sem_post(&semaphore); }, [] { sem_trywait(&semaphore); });
    through([] { sem_post(&semaphore); },
            [&] { sem_clockwait(&semaphore, CLOCK_MONOTONIC, &steady); });
  }
  CASE("once") {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    in_turn([] { pthread_once(&once, touch); }, [] { pthread_once(&once, touch), touch(); });
  }
  CASE("barrier") {
    // Whichever thread the barrier picks destroys it, while the other may still be waking.
    for (int round = 0; round < 200; round++) {
      auto *barrier = new pthread_barrier_t;
      pthread_barrier_init(barrier, nullptr, 2);
      auto meet = [=] {
        if (pthread_barrier_wait(barrier))
          pthread_barrier_destroy(barrier), delete barrier;
      };
      pthread_t thread = start([=] { touch(), meet(); });
      meet(), touch(), join(thread);
    }
  }
  CASE("condition") {
    pthread_mutex_lock(&mutex);
    pthread_t thread = start(
        [] { pthread_mutex_lock(&mutex), touch(), pthread_cond_signal(&condition), unlock(); });
    while (!data)
      pthread_cond_clockwait(&condition, &mutex, CLOCK_MONOTONIC, &steady);
    unlock(), join(thread);
  }
  CASE("cancel-in-wait") {
    pthread_t thread = start([] {
      pthread_mutex_lock(&mutex), reach(1);
      auto clean_up = [](void *) { touch(), unlock(); };
      pthread_cleanup_push(clean_up, nullptr);
      for (;;)
        pthread_cond_wait(&condition, &mutex);
      pthread_cleanup_pop(0);
    });
    await(1), pthread_mutex_lock(&mutex), touch(), unlock();
    pthread_cancel(thread), join(thread), touch();
  }
  CASE("join-forms") {
    for (pthread_t thread = start(touch); pthread_tryjoin_np(thread, nullptr) == EBUSY;)
      sched_yield();
    pthread_timedjoin_np(start(touch), nullptr, &real);
    pthread_clockjoin_np(start(touch), nullptr, CLOCK_MONOTONIC, &steady);
    touch();
  }
  CASE("key-destructor") {
    pthread_key_t key;
    pthread_key_create(&key, [](void *) { touch(); });
    join(start([=] { pthread_setspecific(key, &data); }));
    touch();
  }
  CASE("guard") {
    auto use = [] {
      static long once = (touch(), data);
      assert(once == data);
    };
    in_turn(use, use);
  }
  CASE("release-sequence") {
    pthread_t middle = start([] { await(1), flag.fetch_add(1, relaxed), reach(2); });
    through([] { flag.store(1, release); }, [] { await(2), flag.load(acquire); });
    join(middle);
  }
  CASE("own-store") {
    through([] { flag.store(1, release), flag.store(2, relaxed); }, [] { flag.load(acquire); });
  }
  CASE("fence-to-load") {
    through([] { atomic_thread_fence(release), flag.fetch_or(1, relaxed); },
            [] { flag.load(acquire); });
  }
  CASE("store-to-fence") {
    through([] { flag.store(1, release); },
            [] { flag.fetch_sub(1, relaxed), atomic_thread_fence(acquire); });
  }
  CASE("failed-exchange") {
    int wrong = 7;
    through([] { flag.store(1, release); },
            [&] { flag.compare_exchange_weak(wrong, 2, acq_rel, acquire); });
    // It only reads, too.
    in_turn([] { assert(*(volatile int *)&flag == 1); },
            [&] { flag.compare_exchange_strong(wrong = 7, 2); });
  }
  CASE("float") {
    static float sum;
    static int most;
    through([] { __atomic_fetch_add(&sum, 1.5f, __ATOMIC_RELEASE); },
            [] { __atomic_fetch_max(&sum, 1.f, __ATOMIC_ACQUIRE); });
    through([] { __atomic_fetch_max(&most, 1, __ATOMIC_RELEASE); },
            [] { __atomic_fetch_min(&most, 0, __ATOMIC_ACQUIRE); });
    through_value(2.5);
  }
  CASE("wide") { through_value((__int128)1 << 100); }
  CASE("struct") {
    struct Three {
      long parts[3];
    };
    through_value(Three{1, 2, 3});
  }
  CASE("unchecked") {
    through(raise_unchecked, [] { flag.load(acquire); });
  }
  CASE("signal-setup") {
    through([] { signal(SIGUSR1, [](int) { touch(); }); }, [] { raise(SIGUSR1); });
  }
  CASE("stack-reuse") {
    for (int round = 1; round <= 200; round++) {
      pthread_detach(start([=] {
        static thread_local long own;
        long local = ++own;
        escape(&local), escape(&own), reach(round);
      }));
      await(round);
    }
  }
  CASE("timer") {
    sigevent event = {};
    event.sigev_notify = SIGEV_THREAD;
    event.sigev_notify_function = [](sigval) { touch(), sem_post(&semaphore); };
    timer_t timer;
    itimerspec soon = {{}, {0, 1000}};
    pthread_t idle = start([] { await(1); });
    touch(), timer_create(CLOCK_MONOTONIC, &event, &timer), timer_settime(timer, 0, &soon, nullptr);
    sem_wait(&semaphore), touch(), reach(1), join(idle);
  }
}
