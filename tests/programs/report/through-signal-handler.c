// mode: address hwaddress
// expect: in on_signal
// check: in interrupted
// check: in main
// why: The faulting stack goes on past the frame that the kernel pushed.
#include <signal.h>
#include <stdlib.h>

static volatile int *volatile stale;

static void on_signal(int number) { *stale = number; }

__attribute__((noinline, disable_tail_calls)) static void interrupted(void) { raise(SIGUSR1); }

int main(void) {
  stale = malloc(sizeof(int));
  free((void *)stale);
  signal(SIGUSR1, on_signal);
  interrupted();
}
