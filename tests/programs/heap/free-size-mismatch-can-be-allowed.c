// mode: address hwaddress
// expect: clean
// env: ASAN_OPTIONS=free_size_mismatch=0
// env: HWASAN_OPTIONS=free_size_mismatch=0
// why: free_size_mismatch=0 allows a wrong size in free_sized.
#include <stdlib.h>

void free_sized(void *pointer, size_t size);

int main(void) {
  void *volatile block = malloc(16);
  free_sized(block, 8);
}
