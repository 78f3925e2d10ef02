// mode: address hwaddress thread
// expect: tiny-stack.c:16
// check: SUMMARY:
// why: A report needs next to nothing of the faulting thread's stack.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>

static volatile char *volatile stale;

__attribute__((noinline, disable_tail_calls)) static int descend(char *bottom) {
  volatile int result = 0;
  if ((char *)__builtin_frame_address(0) - bottom > 3072)
    result = descend(bottom);
  else
    result = *stale;
  return result;
}

static void *run(void *unused) {
  pthread_attr_t attributes;
  void *bottom;
  size_t size;
  pthread_getattr_np(pthread_self(), &attributes);
  pthread_attr_getstack(&attributes, &bottom, &size);
  pthread_attr_destroy(&attributes);
  descend(bottom);
  return unused;
}

int main(void) {
  stale = malloc(1);
  free((void *)stale);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 32 << 10);
  pthread_t thread;
  pthread_create(&thread, &attributes, run, NULL);
  pthread_join(thread, NULL);
}
