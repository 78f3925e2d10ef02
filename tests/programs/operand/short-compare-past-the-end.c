// mode: address hwaddress
// expect: heap-buffer-overflow
// expect hwaddress: tag-mismatch
// why: the code generator would turn this memcmp into loads that nothing checks.
#include <stdlib.h>
#include <string.h>
static void *(*volatile allocate)(size_t, size_t) = calloc;
int main(void) { return memcmp(allocate(11, 1), allocate(12, 1), 12) != 0; }
