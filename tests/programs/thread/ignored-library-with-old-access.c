// mode: thread
// expect: clean
// flags: -pthread
// library: -fno-sanitize=all -fno-builtin
// env: TSAN_OPTIONS=ignore_noninstrumented_modules=1
// why: A prebuilt library's malloc and memcpy stay ignored after they have left the history.
#include <stdlib.h>
#include <string.h>
#ifdef LIBRARY
static char *pending_message;

void send_message(const char *text, size_t size) {
  __atomic_store_n(&pending_message, memcpy(malloc(size), text, size), __ATOMIC_RELEASE);
}

char *receive_message(void) { return __atomic_load_n(&pending_message, __ATOMIC_ACQUIRE); }
#else
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

static volatile long results[200000];
static atomic_int is_finished;

__attribute__((noinline)) static void compute_result(int index) { results[index] = index; }

static void *run_sender(void *send_message) {
  ((void (*)(const char *, size_t))send_message)("ready", 6);
  for (int index = 0; index < 200000; index++) compute_result(index);
  atomic_store_explicit(&is_finished, 1, memory_order_relaxed);
  return NULL;
}

int main(void) {
  void *library = dlopen(getenv("TEST_LIBRARY"), RTLD_NOW);
  char *(*receive_message)(void) = (char *(*)(void))dlsym(library, "receive_message");
  pthread_t sender;
  pthread_create(&sender, NULL, run_sender, dlsym(library, "send_message"));
  while (!atomic_load_explicit(&is_finished, memory_order_relaxed)) sched_yield();
  char first_character = receive_message()[0];
  return pthread_join(sender, NULL) || first_character != 'r';
}
#endif
