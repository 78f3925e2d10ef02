// mode: address hwaddress
// expect: clean
// why: a prefetch, and a copy or a loop of no bytes, touch nothing, wherever its pointer aims.
#include <string.h>
char buffer[512];
int main(int argc, char **argv) {
  char *volatile wild = (char *)0x3100000030;
  char *from = wild;
  __builtin_prefetch(from + (0x5eL << 56));
  memcpy(buffer, from, argc - 1);
  for (int i = 0; i < 400 * argc && buffer[i]; i++) buffer[i] += from[i];
  return buffer[0];
}
