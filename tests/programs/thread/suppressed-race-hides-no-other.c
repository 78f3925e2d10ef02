// mode: thread
// expect: data race
// check: unsuppressed
// flags: -pthread
// cases: later-read other-global other-bytes old-access
// why: A race that a suppression matches leaves the evidence for one that it does not match.
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

const char *__tsan_default_suppressions(void) { return "race:tolerated\n"; }

#define NOINLINE __attribute__((noinline, disable_tail_calls))
long fields[8], tolerated_counter, unsuppressed_counter;
static volatile long sink, filler[200000];
static atomic_int is_finished;
static const char *scenario;

static int is_scenario(const char *name) { return strcmp(scenario, name) == 0; }
NOINLINE static void store(volatile long *target) { *target = 1; }
NOINLINE static void tolerated_store(long *target) { store(target); }
NOINLINE static void unsuppressed_store(long *target) { store(target); }
NOINLINE static void tolerated_load(volatile long *source) { sink = *source; }
NOINLINE static void unsuppressed_load(volatile long *source) { sink = *source; }

NOINLINE static void store_both_counters(void) {
  long *counters[] = {&tolerated_counter, &unsuppressed_counter};
  for (volatile int index = 0; index < 2; index++) store(counters[index]);
}

static void *run_writer(void *unused) {
  if (is_scenario("later-read")) store(&fields[0]);
  if (is_scenario("other-global")) store_both_counters();
  if (is_scenario("other-bytes") || is_scenario("old-access")) {
    tolerated_store(&fields[0]);
    unsuppressed_store(&fields[1]);
  }
  if (is_scenario("old-access"))
    for (int index = 0; index < 200000; index++) store(&filler[index]);
  atomic_store_explicit(&is_finished, 1, memory_order_relaxed);
  return unused;
}

int main(int argument_count, char **arguments) {
  scenario = arguments[1];
  pthread_t writer;
  pthread_create(&writer, NULL, run_writer, NULL);
  while (!atomic_load_explicit(&is_finished, memory_order_relaxed)) sched_yield();
  if (is_scenario("other-global")) {
    store_both_counters();
  } else if (is_scenario("other-bytes")) {
    memset(fields, 0, sizeof(long) * (argument_count + 6));
  } else {
    tolerated_load(&fields[0]);
    unsuppressed_load(&fields[is_scenario("old-access")]);
  }
  return pthread_join(writer, NULL);
}
