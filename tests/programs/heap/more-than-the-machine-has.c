// mode: address
// expect: out-of-memory
// why: a length that is garbage gets a report, as it would fail natively, and not a block.
#include <stdlib.h>
#include <sys/resource.h>
int main(void) {
  // Whatever the machine's memory and its overcommit policy.
  setrlimit(RLIMIT_AS, &(struct rlimit){1L << 36, 1L << 36});
  void *volatile block = malloc(1L << 38);
  return block == NULL;
}
