// mode: address hwaddress
// expect: heap-use-after-free
// expect hwaddress: tag-mismatch
// flags: -pthread
// cases: callee loop thread
// why: an earlier check proves nothing once a callee or another thread may have freed the block.
#include <pthread.h>
#include <stdlib.h>
static long *block;
static int stage;
__attribute__((noinline)) static void drop(void) { free(block); }
__attribute__((noinline)) static void maybe_drop(long now) { if (now) drop(); }
static void *other(void *unused) {
  while (__atomic_load_n(&stage, __ATOMIC_RELAXED) != 1) {}
  drop();
  __atomic_store_n(&stage, 2, __ATOMIC_RELAXED);
  return unused;
}
__attribute__((noinline)) void use(volatile long *p, char how, long count) {
  *p = 1;
  if (how == 'c') {
    maybe_drop(count);
    *p = 2;
  } else if (how == 'l') {
    for (long i = 0; i < count; i++) {
      p[i] = i;
      maybe_drop(i == count - 2);
    }
  } else {
    __atomic_store_n(&stage, 1, __ATOMIC_RELAXED);
    while (__atomic_load_n(&stage, __ATOMIC_RELAXED) != 2) {}
    *p = 3;
  }
}
int main(int argc, char **argv) {
  pthread_t thread;
  block = calloc(10, sizeof(long));
  if (argv[1][0] == 't') pthread_create(&thread, NULL, other, NULL);
  use(block, argv[1][0], 8 + argc);
  return 0;
}
