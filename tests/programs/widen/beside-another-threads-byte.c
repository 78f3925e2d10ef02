// mode: thread
// expect: clean
// flags: -pthread -mllvm -prustsan-widen-atomics=32
// why: a word atomic touches its neighbours, but that is no race with the thread that owns them
#include <assert.h>
#include <pthread.h>

enum { ROUNDS = 10001 };

static struct {
  _Alignas(4) unsigned char atomic;
  volatile unsigned char plain;
} word;

static void *count_plainly(void *unused) {
  for (int round = 0; round < ROUNDS; round++)
    word.plain++;
  return 0;
}

int main(void) {
  pthread_t thread;
  pthread_create(&thread, 0, count_plainly, 0);
  for (int round = 0; round < ROUNDS; round++)
    __atomic_fetch_add(&word.atomic, 1, __ATOMIC_RELAXED);
  pthread_join(thread, 0);
  assert(word.atomic == ROUNDS % 256 && word.plain == ROUNDS % 256);
}
