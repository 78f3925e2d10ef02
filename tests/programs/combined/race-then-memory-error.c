// mode: address-thread
// expect: WARNING: ThreadSanitizer: data race
// check: Location is stack of main thread
// check: SUMMARY: ThreadSanitizer: data race
// check: ERROR: AddressSanitizer: heap-buffer-overflow
// check: SUMMARY: AddressSanitizer: heap-buffer-overflow
// why: A race, here on a local of the fake stack, lets the program continue to the memory error.
#include <pthread.h>
#include <stdlib.h>

#if !__has_feature(address_sanitizer) || !__has_feature(thread_sanitizer)
#error both features must be enabled
#endif

static void *write_value(void *pointer) {
  *(volatile int *)pointer = 1;
  return NULL;
}

int main(int count, char **arguments) {
  int local;
  pthread_t thread;
  pthread_create(&thread, NULL, write_value, &local);
  write_value(&local);
  pthread_join(thread, NULL);
  volatile char *block = malloc(1);
  return block[count];
}
