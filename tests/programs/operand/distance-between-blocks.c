// mode: address hwaddress
// expect: clean
// why: programs move a pointer to another object by adding their distance, which changes its tag.
#include <stdlib.h>
static char global[64];
__attribute__((noinline)) static int touch(char *from, const long *distances, int count) {
  int sum = 0;
  for (int i = 0; i < count; i++) {
    from[distances[i]] += 1;
    sum += from[distances[i] + 1];
  }
  return sum;
}
static int (*volatile toucher)(char *, const long *, int) = touch;
int main(void) {
  char local[8] = {0};
  char *places[22] = {global, local};
  long distances[22];
  for (int i = 2; i < 22; i++) places[i] = calloc(8 * i, 1);
  for (int from = 0; from < 22; from++) {
    for (int i = 0; i < 22; i++) distances[i] = places[i] - places[from];
    if (toucher(places[from], distances, 22)) return 1;
  }
  int wrong = 0;
  for (int i = 0; i < 22; i++) wrong |= *places[i] != 22;
  for (int i = 2; i < 22; i++) free(places[i]);
  return wrong;
}
