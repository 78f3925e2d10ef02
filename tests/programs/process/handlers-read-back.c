// mode: address hwaddress thread
// expect: clean
// flags: -D_GNU_SOURCE -Wno-deprecated-declarations
// why: every call that installs a handler returns the program's previous one, not the runtime's.
#include <assert.h>
#include <signal.h>
#include <stddef.h>

static volatile sig_atomic_t last_handler;
static void handle_first(int signal_number) { last_handler = 1; }
static void handle_second(int signal_number) { last_handler = 2; }

int main(void) {
  sighandler_t (*setters[])(int, sighandler_t) = {signal, ssignal, sysv_signal, sigset};
  for (int index = 0; index < 4; index++) {
    signal(SIGUSR1, handle_first);
    assert(setters[index](SIGUSR1, handle_second) == handle_first);
    struct sigaction action;
    sigaction(SIGUSR1, NULL, &action);
    assert(action.sa_handler == handle_second && !(action.sa_flags & SA_SIGINFO));
    last_handler = 0;
    raise(SIGUSR1);
    assert(last_handler == 2);
  }
  assert(sigset(SIGUSR1, SIG_HOLD) == handle_second);
  assert(sigset(SIGUSR1, handle_first) == SIG_HOLD);
  assert(signal(SIGKILL, handle_first) == SIG_ERR);
}
