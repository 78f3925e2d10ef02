// mode: thread
// expect: clean
// why: a debugger can ask what an address belongs to, and who allocated it.
#include "steps.h"

const char *__tsan_locate_address(void *, char *name, size_t, void **start, size_t *size);
int __tsan_get_alloc_stack(void *, void **trace, size_t, int *thread, unsigned long *os_id);

int totals[5];

int main(void) {
  char name[16], *block = malloc(24);
  void *start, *trace[4];
  size_t size;
  int thread = -1;
  unsigned long os_id;
  assert(!strcmp(__tsan_locate_address(name, NULL, 0, NULL, NULL), "stack"));
  assert(!strcmp(__tsan_locate_address(&totals[2], name, sizeof name, &start, &size), "global"));
  assert(!strcmp(name, "totals") && start == totals && size == sizeof totals);
  assert(!strcmp(__tsan_locate_address(block + 9, name, sizeof name, &start, &size), "heap"));
  assert(start == block && size == 24);
  assert(__tsan_get_alloc_stack(block, trace, 4, &thread, &os_id) >= 2 && thread == 0);
  assert(!__tsan_get_alloc_stack(totals, trace, 4, &thread, &os_id));
  free(block);
}
