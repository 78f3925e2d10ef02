// mode: address hwaddress
// expect: clean
// cases: 0 24 -24
// why: a structure may be assigned to itself, or to its direct neighbour.
#include <stdlib.h>
struct Triple { long parts[3]; };
static struct Triple row[3];
static char *volatile middle = (char *)&row[1];
int main(int argc, char **argv) {
  *(struct Triple *)(middle + atoi(argv[1])) = *(struct Triple *)middle;
  return 0;
}
