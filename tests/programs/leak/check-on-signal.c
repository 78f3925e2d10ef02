// mode: address
// expect: Direct leak of 41 byte(s)
// check: SUMMARY: AddressSanitizer: 41 byte(s) leaked in 1 allocation(s).
// check: still running
// env: ASAN_OPTIONS=leak_check_on_signal=SIGUSR1:leak_check_at_exit=0
// cases: default ignored handler restored forked
// why: The signal checks for leaks under every disposition, and the program runs on and sees its own.
#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile sig_atomic_t handled_count;

static void count_signal(int signal) { handled_count++; }

static void *leak_block(void *unused) {
  void *volatile block = malloc(41);
  return block = NULL;
}

int main(int argc, char **argv) {
  int has_handler = !strcmp(argv[1], "handler"), status;
  if (!strcmp(argv[1], "forked") && fork())
    return wait(&status), WEXITSTATUS(status);
  if (!strcmp(argv[1], "ignored"))
    assert(signal(SIGUSR1, SIG_IGN) == SIG_DFL);
  if (has_handler || !strcmp(argv[1], "restored"))
    assert(signal(SIGUSR1, count_signal) == SIG_DFL);
  if (!strcmp(argv[1], "restored"))
    assert(signal(SIGUSR1, SIG_DFL) == count_signal);
  pthread_t thread;
  pthread_create(&thread, NULL, leak_block, NULL);
  pthread_join(thread, NULL);
  void *volatile live_block = malloc(1000);
  raise(SIGUSR1);
  assert(handled_count == has_handler);
  free(live_block);
  fputs("still running\n", stderr);
  return 1;
}
