// mode: address hwaddress
// expect: in compare
// check: qsort
// check: in sort_numbers
// check: in main
// why: libc keeps no frame pointers, yet the faulting stack goes on past it.
#include <stdlib.h>

static int *volatile stale;

static int compare(const void *one, const void *other) { return *stale; }

__attribute__((noinline, disable_tail_calls)) static void sort_numbers(void) {
  int numbers[] = {3, 1, 2};
  qsort(numbers, 3, sizeof(int), compare);
}

int main(void) {
  stale = malloc(sizeof(int));
  free(stale);
  sort_numbers();
}
