// mode: address hwaddress
// expect: memcpy-param-overlap
// cases: 1 -1 23 -23
// why: a copy that is short enough to stay inline is still tested for overlap.
#include <stdlib.h>
#include <string.h>
static char *volatile middle;
int main(int argc, char **argv) {
  middle = (char *)calloc(100, 1) + 40;
  memcpy(middle + atoi(argv[1]), middle, 24);
  return 0;
}
