// mode: address
// expect: in main
// env: ASAN_OPTIONS=check_printf=0:intercept_strlen=0
// check: check-switched-off.c:17
// why: An option switches off the checks of its own functions, and of no others.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static volatile size_t length;

int main(void) {
  char *volatile stale = strdup("text");
  free(stale);
  fprintf(stdout, "[%s]\n", stale);
  length = strlen(stale);
  length = strspn(stale, "abc");
}
