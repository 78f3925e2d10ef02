// Threads update one byte at once. Arguments: `add` or `or`, the threads, and the updates for each.
#define _GNU_SOURCE
#include "bench.h"
#include <pthread.h>
#include <sched.h>

static _Alignas(64) uint8_t line[64];
// Read at run time, so that the byte's offset in its word is unknown.
static uint8_t *volatile counter = &line[1];
static long rounds;

static void *add(void *unused) {
  uint8_t *byte = counter;
  for (long round = rounds; round > 0; round--)
    __atomic_fetch_add(byte, 1, __ATOMIC_RELAXED);
  return unused;
}

static void *set_bits(void *unused) {
  uint8_t *byte = counter;
  for (long round = rounds; round > 0; round--)
    __atomic_fetch_or(byte, (uint8_t)round, __ATOMIC_RELAXED);
  return unused;
}

// Threads that share a processor take turns, and so do not contend.
static void pin_to_next_processor(pthread_t thread) {
  static int processor = -1;
  cpu_set_t set;
  REQUIRE(!sched_getaffinity(0, sizeof set, &set));
  do
    processor = (processor + 1) % CPU_SETSIZE;
  while (!CPU_ISSET(processor, &set));
  CPU_ZERO(&set);
  CPU_SET(processor, &set);
  REQUIRE(!pthread_setaffinity_np(thread, sizeof set, &set));
}

int main(int argc, char **argv) {
  REQUIRE(argc == 4);
  rounds = rounds_from(argc, argv);
  int count = atoi(argv[2]);
  pthread_t threads[count];
  for (int index = 0; index < count; index++) {
    REQUIRE(!pthread_create(&threads[index], 0, strcmp(argv[1], "add") ? set_bits : add, 0));
    pin_to_next_processor(threads[index]);
  }
  for (int index = 0; index < count; index++)
    pthread_join(threads[index], 0);
  return print_result(line[0] << 16 | line[1] << 8 | line[2]);
}
