// mode: thread
// expect: data race
// flags: -pthread -fno-builtin -w
// cases: strlen strcmp sprintf printf read write localtime close unrelated_files
// why: libc's accesses race like the program's own, and printing orders nothing.
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#define CASE(name) if (!strcmp(arguments[1], #name))
static char text[8] = "abc";
static int zeros;
static volatile size_t seen;
static atomic_int is_done;
static void *other(void *unused) {
  text[2] = 'x';
  fclose(tmpfile()), localtime(&(time_t){0}), puts("done"), read(zeros, &unused, 1);
  atomic_store_explicit(&is_done, 1, memory_order_relaxed);
  return NULL;
}
int main(int count, char **arguments) {
  zeros = open("/dev/zero", O_RDWR);
  pthread_t thread;
  pthread_create(&thread, NULL, other, NULL);
  while (!atomic_load_explicit(&is_done, memory_order_relaxed)) sched_yield();
  CASE(strlen) seen = strlen(text);
  CASE(strcmp) seen = strcmp(text, "abc");
  CASE(sprintf) sprintf(text, "%d", 123);
  CASE(printf) puts("first"), printf("%s", text);
  CASE(read) read(zeros, text, 3);
  CASE(write) write(zeros, text, 3);
  CASE(localtime) localtime(&(time_t){0});
  CASE(unrelated_files) fread(&count, 1, 1, fopen("/dev/zero", "r")), seen = text[2];
  CASE(close) close(zeros);
  return pthread_join(thread, NULL);
}
