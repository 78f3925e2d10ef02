// mode: address hwaddress thread
// expect: detected memory leaks
// expect thread: heap-use-after-free
// check: buffered output
// flags: -pthread
// env: HWASAN_OPTIONS=detect_leaks=1
// env: TSAN_OPTIONS=atexit_sleep_ms=0
// why: a failing exit flushes the streams, and does not wait for one that another thread has locked.
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void *read_line(void *stream) {
  char line[64];
  return fgets(line, sizeof line, stream) ? stream : NULL;
}

int main(void) {
  int ends[2];
  if (pipe(ends)) return 2;
  FILE *input = fdopen(ends[0], "r");
  pthread_t reader;
  pthread_create(&reader, NULL, read_line, input);
  pthread_detach(reader);
  while (ftrylockfile(input) == 0) funlockfile(input), sched_yield();
  fputs("buffered output\n", fdopen(dup(STDERR_FILENO), "w"));
  volatile int *volatile block;
  for (int i = 0; i < 10; i++) block = malloc(sizeof(int));
#if __has_feature(thread_sanitizer) && !__has_feature(address_sanitizer)
  free((void *)block);
  *block = 1;
#endif
}
