// mode: thread
// expect: data race
// flags: -pthread -mllvm -prustsan-widen-atomics=32
// check: of size 1
// why: a widened atomic still races with a plain write to its own byte, at its own width
#include <pthread.h>

char byte;

static void *write_plainly(void *unused) {
  byte = 1;
  return 0;
}

int main(void) {
  pthread_t thread;
  pthread_create(&thread, 0, write_plainly, 0);
  __atomic_fetch_add(&byte, 1, __ATOMIC_RELAXED);
  pthread_join(thread, 0);
}
