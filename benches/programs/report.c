// A bug that every mode reports: a thread writes to a block that another has freed.
#include <pthread.h>
#include <stdlib.h>

static void *scribble(void *block) {
  *(volatile char *)block = 1;
  return NULL;
}

int main(void) {
  void *volatile block = malloc(16);
  free(block);
  pthread_t thread;
  pthread_create(&thread, NULL, scribble, block);
  return pthread_join(thread, NULL);
}
