// mode: address hwaddress thread
// expect: stack-overflow
// flags: -pthread
// cases: main thread wide
// check: in descend
// why: running out of stack gets a report, on any thread and however wide the frames.
#include <pthread.h>
static volatile int width = 1;
static char *volatile seen;
__attribute__((noinline)) static void *descend(void *depth) {
  char room[width];
  seen = room;
  if (width) descend(depth);
  return seen;
}
int main(int argc, char **argv) {
  pthread_t thread;
  if (argv[1][0] == 'w') width = 20000;
  if (argv[1][0] != 't') descend(0);
  pthread_create(&thread, 0, descend, 0);
  return pthread_join(thread, 0);
}
