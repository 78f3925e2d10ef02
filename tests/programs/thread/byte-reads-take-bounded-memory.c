// mode: thread
// expect: clean
// why: a thread's reads of single bytes in many epochs replace its older reads of those bytes.
#include <assert.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/resource.h>

enum { TABLE_SIZE = 32 << 10, READ_COUNT = 700000, MAX_GROWTH_KIB = 6 << 10 };
static volatile char table[TABLE_SIZE];
static pthread_barrier_t checkpoint;

static long get_peak_kib(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

// Each unlock starts an epoch, and orders nothing between the threads.
static void read_random_bytes(uint64_t seed, int count) {
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  while (count--) {
    seed = seed * 6364136223846793005 + 1;
    pthread_mutex_lock(&mutex);
    (void)table[(seed >> 40) % TABLE_SIZE];
    pthread_mutex_unlock(&mutex);
  }
}

static void *run_reader(void *seed) {
  read_random_bytes((uintptr_t)seed, READ_COUNT / 4);
  pthread_barrier_wait(&checkpoint);
  long warm_kib = get_peak_kib();
  read_random_bytes((uintptr_t)seed + 2, READ_COUNT);
  assert(get_peak_kib() - warm_kib < MAX_GROWTH_KIB);
  return NULL;
}

int main(void) {
  pthread_t thread;
  pthread_barrier_init(&checkpoint, NULL, 2);
  pthread_create(&thread, NULL, run_reader, (void *)1);
  run_reader((void *)2);
  pthread_join(thread, NULL);
}
