// mode: hwaddress
// expect: clean
// exclusive: the bound on memory is this mode's
// why: a page that prebuilt code reaches under many tags is still one page to libFuzzer's limit.
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
static char *volatile block;
int main(void) {
  for (int i = 0; i < 200000; i++) snprintf(block = malloc(40), 40, "%d", i);
  struct rusage usage;
  return getrusage(RUSAGE_SELF, &usage) || usage.ru_maxrss > 50 << 10;
}
