// mode: address
// expect: -buffer-overflow
// check: WRITE of size
// check: in main
// flags: -fno-builtin -w
// cases: read_heap read_stack sprintf_heap sprintf_stack
// why: these calls are checked once they have written, which must not spoil the report.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#define CASE(name) if (!strcmp(arguments[1], #name))
int main(int count, char **arguments) {
  char local[16], *block = malloc(16), *volatile neighbour = malloc(16);
  CASE(read_heap) read(open("/dev/urandom", O_RDONLY), block, 600);
  CASE(read_stack) read(open("/dev/urandom", O_RDONLY), local, 600);
  CASE(sprintf_heap) sprintf(block, "%600d", 1);
  CASE(sprintf_stack) sprintf(local, "%600d", 1);
  return 0;
}
