// mode: thread
// expect: clean
// flags: -pthread
// why: A race whose earlier access is in a suppressed function stays suppressed after that thread has locked an unrelated mutex 100,000 times.
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#ifndef CALL_COUNT
#define CALL_COUNT 100000
#endif

const char *__tsan_default_suppressions(void) { return "race:update_statistics\n"; }

long request_count;
static volatile long work_count;
static pthread_mutex_t work_mutex = PTHREAD_MUTEX_INITIALIZER;
static atomic_int has_finished;

__attribute__((noinline)) void update_statistics(void) { request_count++; }
__attribute__((noinline)) void process_item(void) {
  pthread_mutex_lock(&work_mutex);
  work_count++;
  pthread_mutex_unlock(&work_mutex);
}

static void *run_worker(void *argument) {
  update_statistics();
  for (int index = 0; index < CALL_COUNT; index++) process_item();
  atomic_store_explicit(&has_finished, 1, memory_order_relaxed);
  return argument;
}

int main(void) {
  pthread_t worker;
  pthread_create(&worker, 0, run_worker, 0);
  while (!atomic_load_explicit(&has_finished, memory_order_relaxed)) sched_yield();
  volatile long observed_count = request_count;
  (void)observed_count;
  return pthread_join(worker, 0);
}
