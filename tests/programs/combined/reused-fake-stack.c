// mode: address-thread
// expect: clean
// why: A thread inherits the fake stack of a detached one, with which nothing orders it.
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

static atomic_int finished_count;
static _Thread_local int *volatile escaped;

__attribute__((noinline)) static void write_local(void) {
  int local;
  escaped = &local;
  *escaped = 1;
}

static void *run_thread(void *unused) {
  for (int index = 0; index < 20000; index++)
    write_local();
  atomic_fetch_add_explicit(&finished_count, 1, memory_order_relaxed);
  return NULL;
}

int main(void) {
  for (int index = 0; index < 8; index++) {
    pthread_t thread;
    pthread_create(&thread, NULL, run_thread, NULL);
    pthread_detach(thread);
    do
      usleep(2000);
    while (atomic_load_explicit(&finished_count, memory_order_relaxed) <= index);
  }
}
