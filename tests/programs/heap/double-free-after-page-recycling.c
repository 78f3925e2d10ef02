// mode: address
// expect: attempting double-free
// check: freed by thread
// check: previously allocated by thread
// cases: 16 512 4096
// why: a quarantined block's header is gone with its page, but a second free still finds its record.
#include <stdlib.h>
static char *volatile victim, *volatile other;
static void churn(void) {
  for (int index = 0; index < 20000; index++) free(other = malloc(2000));
}
int main(int argc, char **argv) {
  size_t alignment = atoi(argv[1]);
  churn();
  free(victim = aligned_alloc(alignment, alignment * alignment / 16));
  churn();
  free(victim);
}
