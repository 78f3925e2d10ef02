// mode: thread
// expect: data race
// flags: -pthread
// library: -fno-sanitize=all
// cases: mutex rwlock semaphore
// why: the locks of a library that `called_from_lib:` matches do not order the program's accesses.
#include "steps.h"
#ifdef LIBRARY
#include <semaphore.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static sem_t semaphore;

extern "C" void synchronize(char **argv) {
  CASE("mutex") { assert(!pthread_mutex_lock(&mutex) && !pthread_mutex_unlock(&mutex)); }
  CASE("rwlock") { assert(!pthread_rwlock_wrlock(&rwlock) && !pthread_rwlock_unlock(&rwlock)); }
  CASE("semaphore") { assert(!sem_post(&semaphore) && !sem_wait(&semaphore)); }
}
#else
#include <dlfcn.h>

extern "C" const char *__tsan_default_suppressions() { return "called_from_lib:*.so$\n"; }

static volatile int value;

int main(int, char **argv) {
  auto synchronize = (void (*)(char **))dlsym(dlopen(getenv("TEST_LIBRARY"), RTLD_NOW), "synchronize");
  in_turn([=] { value = 1, synchronize(argv); }, [=] { synchronize(argv), value = 2; });
}
#endif
