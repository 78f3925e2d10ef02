// mode: address hwaddress
// expect: SEGV
// cases: low gap high library
// why: a truncated or half-overwritten pointer must not quietly read the shadow's zeros.
#include <string.h>
int main(int argc, char **argv) {
  unsigned long address = argv[1][0] == 'h' ? 0x0a00000000f0 : 0x3100000030;
  if (!strcmp(argv[1], "low")) address = 0x100001230;
  char *volatile wild = (char *)address;
  return !strcmp(argv[1], "library") ? (int)strlen(wild) : *wild;
}
