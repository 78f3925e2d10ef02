// mode: address hwaddress thread
// expect: allocator_may_return_null
// cases: size calloc reallocarray pvalloc memalign aligned_alloc posix_memalign
// why: a request that cannot be met is a bug, unless an option says that it is expected.
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
static void *volatile block;
static volatile size_t most = -1, odd = 24;
int main(int argc, char **argv) {
  void *place;
  if (!strcmp(argv[1], "size")) block = malloc(most / 2);
  if (!strcmp(argv[1], "calloc")) block = calloc(most / 2, 3);
  if (!strcmp(argv[1], "reallocarray")) block = reallocarray(0, most / 2, 3);
  if (!strcmp(argv[1], "pvalloc")) block = pvalloc(most);
  if (!strcmp(argv[1], "memalign")) block = memalign(odd, 1);
  if (!strcmp(argv[1], "aligned_alloc")) block = aligned_alloc(odd, 48);
  if (!strcmp(argv[1], "posix_memalign")) block = (void *)(long)posix_memalign(&place, odd, 1);
}
