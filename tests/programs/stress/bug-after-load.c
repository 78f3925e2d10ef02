// mode: address hwaddress thread
// expect: use-after-free
// flags: -pthread
// cases: crowd churn blocks huge forks signals
// check: the load is over
// why: many threads, many blocks, forks and signals cause no hang or report, and hide no later bug.
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>
#ifndef SCALE
#define SCALE 1
#endif
static pthread_barrier_t barrier;
static atomic_int stop, ticks;

__attribute__((noinline)) static void work(unsigned size) {
  char local[40], *volatile block = malloc(size % 3000 + sizeof local);
  memcpy(block, memset(local, size, sizeof local), sizeof local);
  free(block);
}
static void *once(void *size) { return work((long)size), NULL; }
static void *together(void *size) { return work((long)size), pthread_barrier_wait(&barrier), NULL; }
static void *busily(void *unused) {
  for (unsigned size = 0; !stop; size += 77) work(size);
  return unused;
}
static void tick(int signal) {
  char note[24], *volatile escaped = note;
  escaped[ticks++ % sizeof note] = 1;
}

static void in_threads(int count, void *(*routine)(void *), void (*meanwhile)(void)) {
  static pthread_t threads[1000];
  pthread_barrier_init(&barrier, 0, count);
  for (long i = 0; i < count; i++)
    if (pthread_create(&threads[i], 0, routine, (void *)i)) exit(0);
  if (meanwhile) meanwhile(), stop = 1;
  for (int i = 0; i < count; i++) pthread_join(threads[i], 0);
  pthread_barrier_destroy(&barrier);
}
static void forks(void) {
  for (int i = 0, status; i < 10 * SCALE; i++) {
    if (!fork()) work(i), _exit(0);
    if (wait(&status) < 0 || status) exit(0);
  }
}
static void signals(void) {
  signal(SIGPROF, tick);
  setitimer(ITIMER_PROF, &(struct itimerval){{0, 100}, {0, 100}}, 0);
  for (unsigned size = 0; ticks < 50 * SCALE; size += 31) work(size);
  setitimer(ITIMER_PROF, &(struct itimerval){0}, 0);
}
static void blocks(void) {
  void **head = 0, **next;
  for (int i = 0; i < 1000000 * SCALE; i++) *(next = malloc(16)) = head, head = next;
  for (; head; head = next) next = *head, free(head);
}

int main(int argc, char **argv) {
  if (!strcmp(argv[1], "crowd")) in_threads(1000, together, 0);
  for (int i = 0; !strcmp(argv[1], "churn") && i < 1000 * SCALE; i++) in_threads(3, once, 0);
  if (!strcmp(argv[1], "forks")) in_threads(2, busily, forks);
  if (!strcmp(argv[1], "signals")) in_threads(2, busily, signals);
  if (!strcmp(argv[1], "blocks")) blocks();
  if (!strcmp(argv[1], "huge")) {
    size_t size = (size_t)SCALE << 29;
    char *volatile huge = malloc(size);
    huge[0] = huge[size - 1] = 1;
    free(huge);
  }
  fputs("the load is over\n", stderr);
  char *volatile block = malloc(10);
  free(block);
  return block[1];
}
