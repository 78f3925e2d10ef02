// mode: address hwaddress
// expect: clean
// library: -ftls-model=initial-exec
// why: Thread-local redzones end with their thread and with their library, and initial values are kept.
#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static _Thread_local char text[13] = "initial";
static _Thread_local long numbers[600 / 8];

void *use_variables(void *unused) {
  char *volatile first = text;
  long *volatile second = numbers;
  assert(!strcmp(first, "initial") && !second[0]);
  memset(first, 1, sizeof text), memset(second, 1, sizeof numbers);
  return NULL;
}

#ifndef LIBRARY
static void run_on_stack(void *(*routine)(void *), char *stack, size_t size) {
  pthread_t thread;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, stack, size);
  assert(!pthread_create(&thread, &attributes, routine, NULL));
  pthread_join(thread, NULL);
  memset(stack, 0, size);
}

int main(void) {
  const size_t size = 1 << 20;
  char *stack = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  use_variables(NULL);
  run_on_stack(use_variables, stack, size);
  for (int round = 0; round < 2; round++) {
    void *library = dlopen(getenv("TEST_LIBRARY"), RTLD_NOW);
    void *(*routine)(void *) = dlsym(library, "use_variables");
    routine(NULL);
    run_on_stack(routine, stack, size);
    dlclose(library);
  }
}
#endif
