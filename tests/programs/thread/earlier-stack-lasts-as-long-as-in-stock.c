// mode: thread
// expect: data race
// check: Previous write
// check: update_statistics
// check: run_worker
// flags: -pthread
// cases: accesses locks
// why: Stock keeps up to 98,304 events of a thread, which is about 10,000 lock operations.
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

static volatile long request_count, results[98000];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static atomic_int is_finished;

__attribute__((noinline)) static void update_statistics(void) { request_count = 1; }

static void *run_worker(void *scenario) {
  update_statistics();
  int uses_locks = strcmp(scenario, "locks") == 0;
  for (volatile int index = 0; index < (uses_locks ? 10000 : 98000); index++) {
    if (uses_locks) pthread_mutex_lock(&mutex);
    results[index] = index;
    if (uses_locks) pthread_mutex_unlock(&mutex);
  }
  atomic_store_explicit(&is_finished, 1, memory_order_relaxed);
  return NULL;
}

int main(int argument_count, char **arguments) {
  pthread_t worker;
  pthread_create(&worker, NULL, run_worker, arguments[1]);
  while (!atomic_load_explicit(&is_finished, memory_order_relaxed)) sched_yield();
  request_count = 2;
  return pthread_join(worker, NULL);
}
