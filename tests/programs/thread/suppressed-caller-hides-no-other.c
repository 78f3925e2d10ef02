// mode: thread
// expect: data race
// flags: -pthread
// why: One accessor races 1,000 times under a suppressed caller, and then once under a caller that is not suppressed. Only the main thread's stores release.
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
enum { SUPPRESSED_ROUND_COUNT = 1000 };
static volatile long counter;
static atomic_int step;
const char *__tsan_default_suppressions(void) { return "race:update_statistics\n"; }
__attribute__((noinline)) static void store_counter(long value) { counter = value; }
__attribute__((noinline, disable_tail_calls)) static void update_statistics(long value) { store_counter(value); }
__attribute__((noinline, disable_tail_calls)) static void update_balance(long value) { store_counter(value); }
static void wait_until(int expected) {
  while (atomic_load_explicit(&step, memory_order_acquire) != expected) sched_yield();
}
static void *run_writer(void *unused) {
  for (int round = 0; round <= SUPPRESSED_ROUND_COUNT; round++) {
    wait_until(2 * round);
    if (round < SUPPRESSED_ROUND_COUNT) update_statistics(round); else update_balance(round);
    atomic_store_explicit(&step, 2 * round + 1, memory_order_relaxed);
  }
  return NULL;
}
int main(void) {
  pthread_t writer;
  pthread_create(&writer, NULL, run_writer, NULL);
  for (int round = 0; round <= SUPPRESSED_ROUND_COUNT; round++) {
    wait_until(2 * round + 1);
    counter = 0;
    atomic_exchange_explicit(&step, 2 * round + 2, memory_order_release);
  }
  pthread_join(writer, NULL);
}
