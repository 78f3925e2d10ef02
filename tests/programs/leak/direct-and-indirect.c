// mode: address hwaddress
// expect: detected memory leaks
// env hwaddress: HWASAN_OPTIONS=detect_leaks=1
// check: Direct leak of 48 byte(s) in 3 object(s)
// check: in main
// check: Indirect leak of 300 byte(s) in 3 object(s)
// check: 348 byte(s) leaked in 6 allocation(s)
// why: leaks are grouped by stack, and what main's dead frame held keeps nothing alive.
#include <stdlib.h>
int main(void) {
  for (volatile int i = 0; i < 3; i++) {
    void *volatile *volatile head = malloc(16);
    *head = malloc(100);
  }
  return 0;
}
