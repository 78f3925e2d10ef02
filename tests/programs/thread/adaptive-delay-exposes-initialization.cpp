// mode: thread
// expect: data race
// check: adaptive_delay_random_seed=7
// env: TSAN_OPTIONS=enable_adaptive_delay=1:adaptive_delay_random_seed=7:adaptive_delay_max_sync=sleep_us=10000:adaptive_delay_aggressiveness=1000:atexit_sleep_ms=0
// cases: atomic mutex
// why: A thread is delayed after its first check of a flag, until the other has passed the check too.
#include <atomic>
#include <cstring>
#include <mutex>
#include <thread>

static std::atomic<bool> is_initialized;
static std::mutex mutex;
static bool is_initialized_under_mutex;
static volatile int table;

static void initialize_with_atomic() {
  if (!is_initialized.load(std::memory_order_acquire))
    table = 1, is_initialized.store(true, std::memory_order_release);
}

static void initialize_with_mutex() {
  mutex.lock();
  bool is_needed = !is_initialized_under_mutex;
  mutex.unlock();
  if (is_needed) {
    table = 1;
    std::lock_guard<std::mutex> guard(mutex);
    is_initialized_under_mutex = true;
  }
}

int main(int, char **argv) {
  auto initialize = strcmp(argv[1], "atomic") ? initialize_with_mutex : initialize_with_atomic;
  std::thread first(initialize), second(initialize);
  first.join(), second.join();
}
