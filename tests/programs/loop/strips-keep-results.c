// mode: address hwaddress
// expect: clean
// flags: -pthread
// why: a polled loop computes the same result at every strip boundary, and after it moves to its checked
//   copy because another thread has freed a block that the loop names but never accesses.
#include <pthread.h>
#include <stdlib.h>
#define NOINLINE __attribute__((noinline))
enum { STRIP_LENGTH = 1 << 15, MAX_COUNT = 1 << 22 };
static unsigned char bytes[MAX_COUNT];

NOINLINE unsigned long sum_indexes(const unsigned char *input, long count, volatile char *unused) {
  unsigned long sum = 0;
#pragma clang loop unroll(disable) vectorize(disable)
  for (long index = 0; index < count; index++) {
    if (input[index]) unused[index] = 1;
    sum += index + input[index];
  }
  return sum;
}
static void *free_block(void *block) {
  free(block);
  return NULL;
}
static int is_sum_wrong(long count, char *unused) {
  return sum_indexes(bytes, count, unused) != count * (count - 1) / 2;
}

int main(void) {
  char *unused = malloc(MAX_COUNT);
  for (volatile long strip = 1; strip < 4; strip++)
    for (long count = strip * STRIP_LENGTH - 2; count < strip * STRIP_LENGTH + 3; count++)
      if (is_sum_wrong(count, unused)) return 1;
  pthread_t thread;
  pthread_create(&thread, NULL, free_block, unused);
  int is_wrong = is_sum_wrong(MAX_COUNT, unused);
  pthread_join(thread, NULL);
  return is_wrong;
}
