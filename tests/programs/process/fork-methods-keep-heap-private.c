// mode: address hwaddress thread
// expect: clean
// flags: -pthread
// cases: fork _Fork forkpty daemon clone SYS_fork SYS_clone SYS_clone3
// why: each way of forking gives the child a private, usable heap: alone, beside an allocating thread, and from a
// thread whose stack and control block are a heap block.
#define _GNU_SOURCE
#include <assert.h>
#include <linux/sched.h>
#include <pthread.h>
#include <pty.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STACK_SIZE = 4 << 20, LARGE_SIZE = 300000 };
static const char *method;
static volatile int *value;
static pid_t *child_id;
static atomic_int stop_requested;

static int is_method(const char *name) { return strcmp(method, name) == 0; }

static void allocate_and_free(void) {
  void *volatile block = malloc(LARGE_SIZE);
  free(block);
}

static int run_child(void *unused) {
  if (*value != 1) _exit(1);
  *value = 2;
  allocate_and_free();
  if (strstr(method, "clone") && *child_id != getpid()) _exit(2);
  // This signal goes to the thread id in the control block.
  if (is_method("fork") && pthread_sigqueue(pthread_self(), 0, (union sigval){0})) _exit(3);
  _exit(0);
}

static pid_t start_child(char *stack) {
  int master;
  struct clone_args arguments = {.flags = CLONE_CHILD_SETTID, .child_tid = (size_t)child_id, .exit_signal = SIGCHLD};
  if (is_method("_Fork")) return _Fork();
  if (is_method("forkpty")) return forkpty(&master, NULL, NULL, NULL);
  if (is_method("clone")) return clone(run_child, stack + STACK_SIZE, CLONE_CHILD_SETTID | SIGCHLD, NULL, NULL, NULL, child_id);
  if (is_method("SYS_fork")) return syscall(SYS_fork);
  if (is_method("SYS_clone")) return syscall(SYS_clone, CLONE_CHILD_SETTID | SIGCHLD, 0, 0, child_id, 0);
  if (is_method("SYS_clone3")) return syscall(SYS_clone3, &arguments, sizeof arguments);
  return fork();
}

static void *check_fork(void *unused) {
  int status, pipe_ends[2];
  char *stack = malloc(STACK_SIZE), result = 0;
  assert(pipe(pipe_ends) == 0);
  pid_t child = start_child(stack);
  assert(child >= 0);
  if (child == 0 && is_method("daemon")) {
    if (daemon(1, 1) == 0 && *value == 1) result = *value = 2, write(pipe_ends[1], &result, 1);
    _exit(0);
  }
  if (child == 0) run_child(NULL);
  close(pipe_ends[1]);
  if (is_method("daemon")) assert(read(pipe_ends[0], &result, 1) == 1 && result == 2);
  assert(waitpid(child, &status, 0) == child && status == 0);
  assert(*value == 1 && *child_id == 0);
  close(pipe_ends[0]);
  free(stack);
  return unused;
}

static void *allocate_until_stopped(void *unused) {
  while (!stop_requested) allocate_and_free();
  return unused;
}

int main(int argc, char **argv) {
  method = argv[1];
  value = malloc(sizeof *value), *value = 1;
  child_id = calloc(1, sizeof *child_id);
  stack_t signal_stack = {.ss_sp = malloc(STACK_SIZE), .ss_size = STACK_SIZE}, previous_stack;
  sigaltstack(&signal_stack, &previous_stack);
  check_fork(NULL);

  pthread_t allocator, forker;
  FILE *file = fopen("/dev/null", "w");
  pthread_create(&allocator, NULL, allocate_until_stopped, NULL);
  for (int index = 0; index < 4; index++) check_fork(NULL);

  pthread_attr_t attributes;
  void *stack = aligned_alloc(4096, STACK_SIZE);
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, stack, STACK_SIZE);
  assert(pthread_create(&forker, &attributes, check_fork, NULL) == 0);
  pthread_join(forker, NULL);
  stop_requested = 1;
  pthread_join(allocator, NULL);

  stack_t restored_stack;
  sigaltstack(&previous_stack, &restored_stack);
  assert(restored_stack.ss_sp == signal_stack.ss_sp);
  free(stack), free(signal_stack.ss_sp);
  return fclose(file);
}
