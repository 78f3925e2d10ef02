// mode: address hwaddress thread
// expect: clean
// flags: -pthread
// why: a real-time program locks its memory, and sizes its stacks for frames without redzones.
#include <pthread.h>
#include <sys/mman.h>
static char *volatile seen;
__attribute__((noinline)) static void *descend(void *depth) {
  char room[(long)depth % 2 + 1];
  seen = room;
  if (depth) descend((char *)depth - 1);
  return (void *)(long)!seen;
}
int main(void) {
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 64 << 10);
  return mlockall(MCL_CURRENT | MCL_FUTURE) || pthread_create(&thread, &attributes, descend, (void *)500) || pthread_join(thread, 0);
}
