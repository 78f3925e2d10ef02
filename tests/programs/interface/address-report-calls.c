// mode: address
// expect: is located 3 bytes inside of 40-byte region
// check: live in
// check: WRITE of size 4
// check: death callback
// why: a program can describe an address, redirect the log, raise a report and observe its end.
#include <assert.h>
#include <sanitizer/asan_interface.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *reported_pc;

static void on_death(void) {
  if (__asan_get_report_pc() == reported_pc) fputs("death callback\n", stderr);
}

__attribute__((noinline)) static void report_write(char *address) {
  reported_pc = __builtin_return_address(0);
  __asan_report_error(reported_pc, __builtin_frame_address(1), 0, address, 1, 4);
}

int main(void) {
  char *block = malloc(40);
  assert(!__sanitizer_get_report_path());
  __sanitizer_set_report_path("/unused/log");
  assert(!strncmp(__sanitizer_get_report_path(), "/unused/log.", 12));
  __sanitizer_set_report_fd((void *)2);
  __asan_describe_address(block + 3);
  __asan_print_accumulated_stats();
  __asan_set_death_callback(on_death);
  report_write(block + 40);
  free(block);
}
