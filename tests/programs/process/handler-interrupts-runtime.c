// mode: address hwaddress thread
// expect: clean
// flags: -pthread -D_GNU_SOURCE
// env: ASAN_OPTIONS=quarantine_size_mb=1
// env: TSAN_OPTIONS=report_signal_unsafe=0
// cases: mmap fork exit jump
// why: a timer's handler interrupts the allocator, the stack depot and the thread table, and
// calls back into the runtime. No signal may be lost or stay blocked.
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile sig_atomic_t signal_count;
static char action;
static sigjmp_buf loop_start;
static void *volatile block;

static void allocate_block(int depth, unsigned path) {
  static volatile int call_count;
  if (depth == 0) {
    block = malloc(16 + path * 7 % 3000);
    free(block);
  } else if (path & 1) {
    allocate_block(depth - 1, path >> 1 | path << 31);
    call_count += 1;
  } else {
    call_count += 2;
    allocate_block(depth - 1, path >> 1);
    call_count += 3;
  }
}

static void allocate_at_exit(void) {
  for (unsigned path = 0; path < 2000; path++) {
    void *volatile own_block = malloc(16 + path);
    free(own_block);
  }
}

static void start_timer(long microseconds) {
  setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, microseconds}}, NULL);
}

static void wait_for_success(pid_t child) {
  int status;
  if (waitpid(child, &status, 0) != child || status != 0) abort();
}

static void handle_timer(int signal_number) {
  if (action == 'e') exit(0);
  if (action == 'm') munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
  if (action == 'f') {
    pid_t child = fork();
    if (child == 0) _exit(0);
    wait_for_success(child);
  }
  signal_count++;
  if (action == 'j') siglongjmp(loop_start, 1);
  start_timer(40);
}

static void *return_argument(void *argument) { return argument; }

// The timer's signal always goes to the main thread.
static void run_thread(void) {
  sigset_t all_signals;
  sigfillset(&all_signals);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setsigmask_np(&attributes, &all_signals);
  pthread_t thread;
  pthread_create(&thread, &attributes, return_argument, NULL);
  pthread_join(thread, NULL);
  pthread_attr_destroy(&attributes);
}

static void run_workload(int signal_limit, long first_timeout) {
  static volatile unsigned path;
  signal(SIGALRM, handle_timer);
  sigsetjmp(loop_start, 1);
  start_timer(first_timeout);
  while (signal_count < signal_limit) {
    allocate_block(16, path++);
    if (action == 'm' && path % 256 == 0) run_thread();
  }
  signal(SIGALRM, SIG_IGN);
}

// A jump out of `malloc` abandons the block.
int __lsan_is_turned_off(void) { return action == 'j'; }

int main(int argc, char **argv) {
  action = argv[1][0];
  if (action != 'e') {
    run_thread();
    run_workload(action == 'f' ? 15 : 3000, 40);
    return 0;
  }
  atexit(allocate_at_exit);
  for (int attempt = 0; attempt < 12; attempt++) {
    pid_t child = fork();
    if (child == 0) prctl(PR_SET_PDEATHSIG, SIGKILL), run_workload(1, 2000 + attempt * 300);
    wait_for_success(child);
  }
  return 0;
}
