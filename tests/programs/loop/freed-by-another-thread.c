// mode: address hwaddress
// expect: heap-use-after-free
// expect hwaddress: tag-mismatch
// flags: -pthread
// cases: nest single fixed inner-fixed repeat callee indexed indexed-rows
// why: a check made before a long loop proves nothing once another thread has freed the block.
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#define NOINLINE __attribute__((noinline))
static volatile long value_count = 4096, large_count = 1 << 24, endless_count = 1L << 60;
static const char *case_name;
static sem_t started;
static int is_case(const char *name) { return !strcmp(case_name, name); }

NOINLINE unsigned hash_rounds(const unsigned *values, int count, int rounds) {
  unsigned hash = 1;
  for (int round = 0; round < rounds; round++)
    for (int index = 0; index < count; index++) hash = hash * 31 + (hash >> 7) + values[index];
  return hash;
}
// The divisions make one pass outlast the main thread's sleep.
NOINLINE unsigned hash_once(const unsigned char *bytes, long count) {
  unsigned long hash = 1;
#define MIX hash = ~0UL / (hash | 3) + bytes[index];
  for (long index = 0; index < count; index++) { MIX MIX MIX MIX MIX MIX MIX MIX }
  return hash;
}
NOINLINE void store_repeatedly(volatile unsigned *value, long count) {
  for (long index = 0; index < count; index++) *value = index;
}
NOINLINE void store_in_nest(volatile unsigned *value, long outer_count, long inner_count) {
  for (long outer = 0; outer < outer_count; outer++)
    for (long inner = 0; inner < inner_count; inner++) *value = inner;
}
NOINLINE __attribute__((minsize)) void store_before_and_in_loop(volatile unsigned *value, long count) {
  *value = 1;
  for (long index = 0; index < count; index++) *value = index;
}
NOINLINE static unsigned long divide_repeatedly(long count) {
  unsigned long hash = 1;
  for (long index = 0; index < count; index++) hash = ~0UL / (hash | 3) + index;
  return hash;
}
NOINLINE void store_around_call(volatile unsigned *value, long count) {
  *value = 1;
  *value = divide_repeatedly(count);
}
NOINLINE unsigned follow_links(const unsigned *links, long count) {
  unsigned index = 0;
  for (long step = 0; step < count; step++) index = links[index % 64] + step;
  return index;
}
NOINLINE unsigned follow_links_in_rows(const unsigned *links, long row_count) {
  unsigned index = 0;
  for (long row = 0; row < row_count; row++)
    for (long step = index % 32; step < 64; step++) index = links[index % 64] + step;
  return index;
}

static void *run_worker(void *block) {
  volatile unsigned result = 0;
  sem_post(&started);
  if (is_case("nest")) result = hash_rounds(block, value_count, 1 << 30);
  if (is_case("single")) result = hash_once(block, large_count);
  if (is_case("fixed")) store_repeatedly(block, endless_count);
  if (is_case("inner-fixed")) store_in_nest(block, value_count, endless_count);
  if (is_case("repeat")) store_before_and_in_loop(block, endless_count);
  if (is_case("callee")) store_around_call(block, 4 * large_count);
  if (is_case("indexed")) result = follow_links(block, 1L << 40);
  if (is_case("indexed-rows")) result = follow_links_in_rows(block, 1L << 40);
  return NULL;
}

int main(int argc, char **argv) {
  case_name = argv[1];
  void *block = calloc(is_case("single") ? large_count : value_count * sizeof(unsigned), 1);
  pthread_t worker;
  sem_init(&started, 0, 0);
  pthread_create(&worker, NULL, run_worker, block);
  sem_wait(&started);
  usleep(20000);
  free(block);
  pthread_join(worker, NULL);
}
