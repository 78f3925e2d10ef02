// mode: address hwaddress
// expect: use-after-free
// flags: -pthread
// cases: 24 5000 1000000 50000000
// check: READ of size 1
// check: is located 9 bytes inside of
// check: freed by thread T1 (freer) here:
// check: in drop
// check: previously allocated by thread T0 here:
// check: in make
// check: Thread T1 (freer) created by T0 here:
// why: a report names both stacks and their threads, for a block of any size.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
static char *volatile block;
__attribute__((noinline)) static void make(size_t size) { block = malloc(size); }
__attribute__((noinline)) static void *drop(void *unused) {
  pthread_setname_np(pthread_self(), "freer");
  free(block);
  return unused;
}
int main(int argc, char **argv) {
  pthread_t thread;
  make(atol(argv[1]));
  pthread_create(&thread, 0, drop, 0);
  pthread_join(thread, 0);
  return block[9];
}
