// mode: hwaddress
// expect: callback saw the report
// check: HWASan shadow map for
// check: HWASAN threads: 1
// why: a program can retag memory, turn the allocator's tags off and on, and observe a report.
#include <assert.h>
#include <sanitizer/hwasan_interface.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void __hwasan_set_error_report_callback(void (*)(const char *));

static void on_report(const char *text) {
  if (strstr(text, "READ of size 1")) fputs("callback saw the report\n", stderr);
}

static int count_tagged_blocks(void) {
  int count = 0;
  for (int index = 0; index < 16; index++) count += __hwasan_get_tag_from_pointer(malloc(32)) != 0;
  return count;
}

int main(void) {
  __hwasan_disable_allocator_tagging();
  assert(count_tagged_blocks() == 0);
  __hwasan_enable_allocator_tagging();
  assert(count_tagged_blocks() > 0);

  char *volatile block = malloc(32);
  unsigned char tag = __hwasan_get_tag_from_pointer(block) ^ 1;
  __hwasan_tag_memory(__hwasan_tag_pointer(block, 0), tag, 32);
  assert(__hwasan_test_shadow(__hwasan_tag_pointer(block, tag), 32) == -1);
  __hwasan_print_shadow(block, 32);
  __hwasan_print_memory_usage();
  __hwasan_set_error_report_callback(on_report);
  return block[0];
}
