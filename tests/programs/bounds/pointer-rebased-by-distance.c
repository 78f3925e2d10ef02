// mode: address hwaddress
// expect: clean
// why: a pointer plus the distance from its object to another is valid in that other object.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
static char global[16];
int main(void) {
  volatile size_t used = 8;
  char local[16];
  char *buffer = malloc(16);
  memset(buffer, 'a', used);
  char *cursor = buffer + used;
  char *grown = malloc(64);
  memcpy(grown, buffer, used);
  cursor += (uintptr_t)grown - (uintptr_t)buffer;
  *(volatile char *)cursor = 0;

  intptr_t distance = (intptr_t)grown - (intptr_t)buffer;
  ((volatile char *)buffer)[distance + used] = 1;
  ((volatile char *)local)[used + ((intptr_t)grown - (intptr_t)local)] = 2;
  ((volatile char *)global)[used + ((intptr_t)grown - (intptr_t)global)] = 3;
  ((volatile int *)buffer)[distance / 4 + used] = 4;
  free(buffer);
  free(grown);
}
