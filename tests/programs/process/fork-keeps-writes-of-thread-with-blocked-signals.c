// mode: hwaddress
// expect: clean
// flags: -pthread
// why: A thread that blocks every signal with the raw system call must not lose its heap writes when another thread forks.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int worker_ready, stop_requested;
static long mismatch_count;

static void *count_on_heap(void *argument) {
  uint64_t all_signals = ~(uint64_t)0;
  syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all_signals, NULL, sizeof all_signals);
  volatile long *counter = calloc(1, sizeof *counter);
  long expected = 0;
  __atomic_store_n(&worker_ready, 1, __ATOMIC_RELEASE);
  while (!__atomic_load_n(&stop_requested, __ATOMIC_ACQUIRE)) {
    if (*counter != expected) mismatch_count++;
    *counter = ++expected;
    usleep(20);
  }
  free((void *)counter);
  return argument;
}

int main(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, count_on_heap, NULL);
  while (!__atomic_load_n(&worker_ready, __ATOMIC_ACQUIRE)) usleep(100);
  for (int fork_index = 0; fork_index < 2; fork_index++) {
    pid_t child = fork();
    if (child == 0) _exit(0);
    waitpid(child, NULL, 0);
  }
  __atomic_store_n(&stop_requested, 1, __ATOMIC_RELEASE);
  pthread_join(thread, NULL);
  if (mismatch_count != 0) fprintf(stderr, "lost heap writes: %ld\n", mismatch_count);
  return mismatch_count != 0;
}
