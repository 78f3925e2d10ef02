// mode: address-thread
// expect: ERROR: AddressSanitizer: heap-use-after-free
// check: freed by thread T1 here
// check: HINT: the free does not happen before this access
// cases: 16 200000
// why: A relaxed flag delays the access until after the free, but does not order the two.
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

static atomic_int is_freed;

static void *free_block(void *block) {
  free(block);
  atomic_store_explicit(&is_freed, 1, memory_order_relaxed);
  return NULL;
}

int main(int count, char **arguments) {
  size_t size = atoi(arguments[1]);
  volatile char *block = calloc(1, size);
  pthread_t thread;
  pthread_create(&thread, NULL, free_block, (void *)block);
  while (!atomic_load_explicit(&is_freed, memory_order_relaxed)) {
  }
  return block[size - 1];
}
