// mode: address
// expect: clean
// exclusive: only address mode resets the protection of freed blocks
// why: as with glibc, a large block may be freed with its guard page still protected.
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
enum { SIZE = 1 << 20 };
int main(void) {
  for (int index = 0; index < 400; index++) {
    char *volatile block = aligned_alloc(4096, SIZE);
    memset(block, 1, SIZE);
    mprotect(block + 8192, 4096, PROT_NONE);
    free(block);
  }
}
