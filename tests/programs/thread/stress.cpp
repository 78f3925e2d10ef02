// mode: thread
// expect: Location is global 'planted'
// flags: -pthread
// cases: live-threads joined-threads detached-threads locks many-mutexes signals forks deep-stack
// check: ThreadSanitizer: reported 1 warnings
// why: under stress there is no hang and no false report, and a race is still found afterwards.
#include "steps.h"
#include <algorithm>
#include <atomic>
#include <mutex>
#include <semaphore.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>
#include <vector>

long planted, guarded, setting = 1;
static std::mutex mutex;
static std::atomic<long> counter;
static std::atomic<bool> stop;

static void work() {
  std::vector<long> block(20, setting);
  std::lock_guard lock(mutex);
  guarded += block[7], counter++;
}

template <class Main> static void beside_workers(Main main) {
  auto worker = [] {
    while (!stop)
      work();
  };
  std::vector<pthread_t> workers = {start(worker), start(worker)};
  main(workers);
  stop = true;
  std::for_each(workers.begin(), workers.end(), join);
}

static void descend(int depth) {
  long local = depth;
  escape(&local);
  depth ? descend(depth - 1) : work();
  escape(&local);
}

static void stress(char **argv) {
  CASE("live-threads") {
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, nullptr, 1000);
    std::vector<pthread_t> threads(1000);
    for (auto &thread : threads)
      thread = start([&] { work(), pthread_barrier_wait(&barrier), work(); });
    std::for_each(threads.begin(), threads.end(), join);
  }
  CASE("joined-threads") {
    for (int round = 0; round < 10000; round++)
      join(start(work));
  }
  CASE("detached-threads") {
    static sem_t done;
    for (int round = 0; round < 6000; round++)
      pthread_detach(start([] { work(), sem_post(&done); })), sem_wait(&done);
  }
  CASE("locks") {
    beside_workers([](auto &) {
      while (counter < 1000000)
        work();
    });
  }
  CASE("many-mutexes") {
    std::vector<std::mutex> accounts(300);
    for (unsigned round = 0, seed = 1; round < 100000; round++) {
      int from = rand_r(&seed) % 299, to = from + 1 + rand_r(&seed) % (299 - from);
      std::lock_guard first(accounts[299 - from]), second(accounts[299 - to]);
    }
  }
  CASE("signals") {
    static std::atomic<int> handled;
    signal(SIGUSR1, [](int) { handled += setting, counter++; });
    beside_workers([](auto &workers) {
      for (int sent = 0; sent < 300; sent++)
        for (pthread_kill(workers[sent % 2], SIGUSR1); handled <= sent;)
          sched_yield();
    });
  }
  CASE("forks") {
    beside_workers([](auto &) {
      for (int round = 0, status; round < 50; round++) {
        mutex.lock();
        pid_t child = fork();
        mutex.unlock();
        if (!child)
          work(), join(start(work)), _exit(0);
        assert(waitpid(child, &status, 0) == child && !status);
      }
    });
  }
  CASE("deep-stack") { descend(20000); }
}

int main(int, char **argv) {
  in_turn([] { planted = 1; }, [=] { stress(argv), planted = 2; });
}
