// mode: address hwaddress
// expect: bad-free
// cases: interior local global mapped wild
// why: only the start of a block can be freed.
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
static char global[64];
int main(int argc, char **argv) {
  char local[64];
  char *volatile pointer = (char *)0x123450;
  if (!strcmp(argv[1], "interior")) pointer = (char *)calloc(1, 100) + 32;
  if (!strcmp(argv[1], "local")) pointer = local;
  if (!strcmp(argv[1], "global")) pointer = global;
  if (!strcmp(argv[1], "mapped")) pointer = mmap(0, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  free(pointer);
}
