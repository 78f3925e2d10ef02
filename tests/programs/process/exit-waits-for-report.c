// mode: address hwaddress thread
// expect address: SUMMARY: AddressSanitizer: heap-use-after-free
// expect hwaddress: SUMMARY: HWAddressSanitizer: tag-mismatch
// expect thread: SUMMARY: ThreadSanitizer: heap-use-after-free
// flags: -pthread
// env: ASAN_OPTIONS=detect_leaks=0
// env: TSAN_OPTIONS=atexit_sleep_ms=0
// cases: return exit _exit _Exit quick_exit signal
// why: the main thread exits while another is reporting, or a handler that exits interrupts the
// report. The report and a failing status must survive.
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static atomic_int is_report_started;

// The sleep stands for the time that symbolization takes in a large program.
__attribute__((disable_sanitizer_instrumentation)) void
__sanitizer_report_error_summary(const char *summary) {
  is_report_started = 1;
  usleep(100000);
  write(STDERR_FILENO, summary, strlen(summary));
}

static void exit_successfully(int signal_number) { _exit(0); }

static void *write_freed_block(void *unused) {
  volatile int *volatile block = malloc(sizeof(int));
  free((void *)block);
  *block = 1;
  return NULL;
}

int main(int argc, char **argv) {
  signal(SIGTERM, exit_successfully);
  pthread_t worker;
  pthread_create(&worker, NULL, write_freed_block, NULL);
  while (!is_report_started) sched_yield();
  if (!strcmp(argv[1], "signal")) pthread_kill(worker, SIGTERM), pause();
  pthread_detach(worker);
  if (!strcmp(argv[1], "exit")) exit(0);
  if (!strcmp(argv[1], "_exit")) _exit(0);
  if (!strcmp(argv[1], "_Exit")) _Exit(0);
  if (!strcmp(argv[1], "quick_exit")) quick_exit(0);
}
