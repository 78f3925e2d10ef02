// mode: address
// expect: stack-use-after-return
// flags: -pthread
// why: 100 threads with 128 kB stacks stay far below the 4 MB each of full fake stacks, and still detect the error.
#include <assert.h>
#include <pthread.h>
#include <sys/resource.h>

enum { THREAD_COUNT = 100 };
static pthread_barrier_t barrier;
static __thread char *volatile escaped;

#define DEFINE_CALLEE(size) \
  __attribute__((noinline)) static void escape_##size(void) { char buffer[size]; escaped = buffer; }
DEFINE_CALLEE(300)
DEFINE_CALLEE(600)
DEFINE_CALLEE(1200)
DEFINE_CALLEE(2400)

static void *run_worker(void *unused) {
  for (int index = 0; index < 2100; index++) escape_300(), escape_600(), escape_1200(), escape_2400();
  if (pthread_barrier_wait(&barrier) == 0) return NULL;
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  assert(usage.ru_maxrss < 200 << 10);
  return (void *)(long)*escaped;
}

int main(void) {
  pthread_t threads[THREAD_COUNT];
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 128 << 10);
  pthread_barrier_init(&barrier, NULL, THREAD_COUNT);
  for (int index = 0; index < THREAD_COUNT; index++) pthread_create(&threads[index], &attributes, run_worker, NULL);
  for (int index = 0; index < THREAD_COUNT; index++) pthread_join(threads[index], NULL);
}
