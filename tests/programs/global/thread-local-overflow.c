// mode: address hwaddress
// expect: global-buffer-overflow
// check: 0 bytes after global variable 'counters'
// cases: main thread
// why: Each thread's copy of a thread-local array has a redzone after it.
#include <pthread.h>
#include <string.h>

_Thread_local int counters[10] = {1}, neighbours[10] = {2};

static void *write_past_end(void *unused) {
  int *volatile pointer = counters;
  pointer[10] = neighbours[0];
  return NULL;
}

int main(int argc, char **argv) {
  pthread_t thread;
  if (!strcmp(argv[1], "main"))
    return write_past_end(NULL), 0;
  pthread_create(&thread, NULL, write_past_end, NULL);
  pthread_join(thread, NULL);
}
