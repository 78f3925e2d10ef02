// Uses freed memory, in the circumstances that its argument names.
#include <pthread.h>
#include <sanitizer/common_interface_defs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 8 };
static pthread_barrier_t together;
static volatile int *volatile stale;

__attribute__((always_inline)) static inline int peek(volatile int *pointer) {
  return *pointer; // The bad read.
}

__attribute__((noinline)) int read_stale(int marker) {
  volatile int kept = marker;
  return peek(stale) + kept;
}

__attribute__((noinline)) void write_stale(void) { *stale = 1; }

static void *read_together(void *unused) {
  pthread_barrier_wait(&together);
  read_stale(0);
  return unused;
}

static void *trace_forever(void *unused) {
  for (;;)
    __sanitizer_print_stack_trace();
  return unused;
}

static void make_stale(void) {
  stale = malloc(sizeof(int));
  free((void *)stale);
}

static void read_in_threads(void) {
  pthread_t threads[THREADS];
  pthread_barrier_init(&together, NULL, THREADS);
  for (int index = 0; index < THREADS; index++)
    pthread_create(&threads[index], NULL, read_together, NULL);
  for (int index = 0; index < THREADS; index++)
    pthread_join(threads[index], NULL);
}

// Each fork may catch another thread in the middle of printing.
static void read_in_children(void) {
  pthread_t tracer;
  pthread_create(&tracer, NULL, trace_forever, NULL);
  for (int index = 0; index < 5; index++) {
    if (fork() == 0) {
      make_stale();
      _exit(read_stale(0));
    }
    wait(NULL);
  }
  _exit(0);
}

static void *sleep_forever(void *unused) {
  for (;;)
    pause();
}

static void leak_beside_thread(void) {
  static void *volatile lost;
  pthread_t sleeper;
  pthread_create(&sleeper, NULL, sleep_forever, NULL);
  lost = malloc(77);
  lost = NULL;
}

int main(int count, char **arguments) {
  const char *how = count > 1 ? arguments[1] : "";
  if (strcmp(how, "leak-beside-thread") == 0) {
    leak_beside_thread();
    return 0;
  }
  make_stale();
  if (strcmp(how, "threads") == 0)
    read_in_threads();
  if (strcmp(how, "children") == 0)
    read_in_children();
  if (strcmp(how, "closed") == 0)
    close(STDERR_FILENO);
  if (strcmp(how, "broken-pipe") == 0) {
    int ends[2];
    if (pipe(ends) == 0 && close(ends[0]) == 0)
      dup2(ends[1], STDERR_FILENO);
  }
  if (strcmp(how, "elsewhere") == 0 && chdir("/") != 0)
    return 2;
  read_stale(42);
  if (strcmp(how, "truncate") == 0 && truncate("info", 0) != 0)
    return 2;
  make_stale();
  write_stale();
}
