// mode: thread
// expect: data race
// flags: -pthread -std=c++20
// cases: relaxed ended-sequence late-fence failed-exchange signal-fence readers next-round atomic-with-plain many-readers many-threads finished-thread straddling long-double by-value loop downward-loop column column-again one-field big-block mapping mutex-destroyed vtable after-join-of-another
// why: none of these orders the two accesses, however much it looks as if it did.
#include "steps.h"
#include <atomic>
#include <sys/mman.h>
#include <vector>
using enum std::memory_order;

static long data;
static std::atomic<int> flag;
static void touch() { data++, escape(&data); }
static void look() { escape((void *)*(volatile long *)&data); }

template <class Release, class Acquire> static void through(Release release, Acquire acquire) {
  in_turn([&] { touch(), release(); }, [&] { acquire(), touch(); });
}

struct Large {
  long parts[40];
};
__attribute__((noinline)) long first_of(Large large) { return escape(&large), large.parts[0]; }

struct Base {
  virtual void run() {}
  virtual ~Base() { escape(this); }
};
struct Derived : Base {
  void run() override {}
};

static int numbers[1000];
static volatile int count = 1000;

int main(int, char **argv) {
  CASE("relaxed") {
    through([] { flag.store(1, relaxed); }, [] { flag.load(acquire); });
  }
  CASE("ended-sequence") {
    through([] { flag.store(1, release); }, [] { flag.store(2, relaxed), flag.load(acquire); });
  }
  CASE("late-fence") {
    through([] { flag.store(1, relaxed), atomic_thread_fence(release); },
            [] { flag.load(acquire); });
  }
  CASE("failed-exchange") {
    int wrong = 7;
    through([&] { flag.compare_exchange_strong(wrong, 1); }, [] { flag.load(); });
  }
  CASE("signal-fence") {
    through([] { atomic_signal_fence(seq_cst), flag.store(1, relaxed); }, [] { flag.load(); });
  }
  CASE("readers") {
    pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
    auto section = [&] { pthread_rwlock_rdlock(&lock), touch(), pthread_rwlock_unlock(&lock); };
    in_turn(section, section);
  }
  CASE("next-round") {
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, nullptr, 2);
    auto round = [&] { pthread_barrier_wait(&barrier), touch(), pthread_barrier_wait(&barrier); };
    pthread_t thread = start(round);
    round(), join(thread);
  }
  CASE("atomic-with-plain") {
    in_turn([] { __atomic_fetch_add(&data, 1, __ATOMIC_SEQ_CST); }, look);
  }
  CASE("many-readers") {
    std::vector<pthread_t> readers;
    for (int turn = 1; turn <= 40; turn++)
      readers.push_back(start([=] { look(), reach(turn), await(41); })), await(turn);
    reach(41);
    for (int index = 0; index < 40; index++)
      index == 17 ? (void)pthread_detach(readers[index]) : join(readers[index]);
    touch();
  }
  CASE("many-threads") {
    in_turn(touch, [] {
      for (int round = 0; round < 1000; round++)
        join(start([] { numbers[0]++; }));
      touch();
    });
  }
  CASE("finished-thread") {
    pthread_detach(start([] { touch(), reach(1); }));
    await(1);
    for (int round = 0; round < 20; round++)
      join(start([] {}));
    join(start(touch));
  }
  CASE("straddling") {
    alignas(8) static char bytes[16];
    in_turn([] { memcpy(bytes + 6, (void *)&count, 4), escape(bytes); },
            [] { bytes[9] = 1, escape(bytes); });
  }
  CASE("long-double") {
    static volatile long double number;
    in_turn([] { number = 1; }, [] { ((volatile char *)&number)[9] = 0; });
  }
  CASE("by-value") {
    static Large large;
    in_turn([] { large.parts[39] = 1, escape(&large); }, [] { first_of(large); });
  }
  CASE("loop") {
    in_turn(
        [] {
          for (int at = 0, end = count; at < end; at++)
            numbers[at] += at;
        },
        [] { numbers[999] = 0; });
  }
  CASE("downward-loop") {
    in_turn([] { numbers[1] = 0; },
            [] {
              for (int at = count - 1; at > 0; at--)
                numbers[at] += at;
            });
  }
  auto read_column = [] {
    int sum = 0;
    for (long row = 0, stride = count / 50; row < 50; row++)
      sum += numbers[row * stride + 7];
    escape((void *)(long)sum);
  };
  CASE("column") {
    in_turn(read_column, [] { numbers[987] = 0; });
  }
  CASE("column-again") {
    in_turn([=] { read_column(), flag.store(1, release), read_column(); },
            [] { flag.load(acquire), numbers[987] = 0; });
  }
  CASE("one-field") {
    // The older byte must outlive later writes to its neighbours, under other epochs.
    alignas(8) static volatile char bytes[8];
    in_turn(
        [] {
          for (int at = 0; at < 8; at++)
            bytes[at] = 1, flag.store(1, release);
        },
        [] { bytes[0] = 2; });
  }
  CASE("big-block") {
    char *block = (char *)malloc(1 << 30);
    in_turn([=] { block[900 << 20] = 1, escape(block); }, [=] { free(block); });
  }
  CASE("mapping") {
    char *pages =
        (char *)mmap(nullptr, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    in_turn([=] { memset(pages, 1, 1 << 20); }, [=] { pages[500000] = 2; });
  }
  CASE("mutex-destroyed") {
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    in_turn([&] { pthread_mutex_lock(&mutex), pthread_mutex_unlock(&mutex); },
            [&] { pthread_mutex_destroy(&mutex); });
  }
  CASE("vtable") {
    Base *volatile object = new Derived;
    in_turn([&] { object->run(); }, [&] { object->~Base(); });
  }
  CASE("after-join-of-another") {
    in_turn(touch, [] { join(start([] {})), touch(); });
  }
  escape(numbers);
}
