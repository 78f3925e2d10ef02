// mode: address thread
// expect: out-of-memory
// why: when the kernel refuses the heap more pages, the report still has the memory that it needs.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
static char *volatile block;
int main(void) {
  char line[200];
  struct rlimit data = {0, RLIM_INFINITY};
  FILE *status = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, status)) sscanf(line, "VmData: %lu", &data.rlim_cur);
  data.rlim_cur = (data.rlim_cur << 10) + (64 << 20);
  if (setrlimit(RLIMIT_DATA, &data)) return 0;
  for (int i = 0; i < 100000; i++) block = malloc(5000);
  return 0;
}
