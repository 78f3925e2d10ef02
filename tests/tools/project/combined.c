// Each argument names one bug.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#ifndef ATTRIBUTE
#define ATTRIBUTE
#endif

static int shared;
static char *volatile block;

ATTRIBUTE __attribute__((noinline)) static void *write_value(void *pointer) {
  *(volatile int *)pointer = 1;
  return NULL;
}

static void *free_block(void *unused) {
  free(block);
  return NULL;
}

__attribute__((noinline)) static void leak_blocks(void) {
  for (int index = 0; index < 10; index++)
    block = malloc(8);
}

int main(int count, char **arguments) {
  pthread_t thread;
  for (int index = 1; index < count; index++) {
    if (!strcmp(arguments[index], "race")) {
      pthread_create(&thread, NULL, write_value, &shared);
      write_value(&shared);
      pthread_join(thread, NULL);
    } else if (!strcmp(arguments[index], "overflow")) {
      block = malloc(1);
      write_value(block);
    } else if (!strcmp(arguments[index], "ordered-free")) {
      block = malloc(8);
      pthread_create(&thread, NULL, free_block, NULL);
      pthread_join(thread, NULL);
      write_value(block);
    } else {
      leak_blocks();
    }
  }
}
