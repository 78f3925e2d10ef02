// mode: address hwaddress thread
// expect: SEGV on unknown address
// check: crash
// check: Thread T1 created by T0 here:
// check: start_thread_that_crashes
// flags: -pthread
// why: A crash report says where its thread was created.
#include <pthread.h>

static void *crash(void *pointer) { return *(void *volatile *)pointer; }

__attribute__((noinline)) static void start_thread_that_crashes(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, crash, NULL);
  pthread_join(thread, NULL);
}

int main(void) { start_thread_that_crashes(); }
