// mode: address
// expect: on error: heap-use-after-free, write of 4, at the block
// check: ERROR: AddressSanitizer: heap-use-after-free
// check: summary hook: SUMMARY: AddressSanitizer: heap-use-after-free
// check: callback has the stacks
// check: dying, after the report was printed
// why: Each hook of the interface runs once, in stock's order.
#include <assert.h>
#include <sanitizer/asan_interface.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static volatile int *volatile block;
static void *frame;
static int printed;

void __asan_on_error(void) {
  assert(__asan_get_report_bp() == frame && __asan_get_report_sp() <= frame);
  fprintf(stderr, "on error: %s, %s of %zu, %s\n", __asan_get_report_description(),
          __asan_get_report_access_type() ? "write" : "read", __asan_get_report_access_size(),
          __asan_get_report_address() == block ? "at the block" : "elsewhere");
}

void __sanitizer_on_print(const char *text) { printed |= strstr(text, "WRITE of size") != NULL; }

void __sanitizer_report_error_summary(const char *summary) {
  fprintf(stderr, "summary hook: %s\n", summary);
}

static void on_report(const char *text) {
  fprintf(stderr, "callback %s the stacks\n", strstr(text, " in main ") ? "has" : "lacks");
}

static void on_death(void) {
  fprintf(stderr, "dying, %s the report was printed\n", printed ? "after" : "before");
}

int main(void) {
  __asan_set_error_report_callback(on_report);
  __sanitizer_set_death_callback(on_death);
  frame = __builtin_frame_address(0);
  block = malloc(sizeof(int));
  free((void *)block);
  *block = __asan_report_present();
}
