// mode: address
// expect: Direct leak of 41 byte(s)
// check: terminated by SIGTERM
// env: ASAN_OPTIONS=leak_check_on_signal=SIGTERM
// why: After the leak check, SIGTERM still ends a program that has no handler for it.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void *leak_block(void *unused) {
  void *volatile block = malloc(41);
  return block = NULL;
}

int main(void) {
  int status;
  if (fork() == 0) {
    pthread_t thread;
    pthread_create(&thread, NULL, leak_block, NULL);
    pthread_join(thread, NULL);
    raise(SIGTERM);
    _exit(0);
  }
  wait(&status);
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM)
    fputs("terminated by SIGTERM\n", stderr);
  return 1;
}
