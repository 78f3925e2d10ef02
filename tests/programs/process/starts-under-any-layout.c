// mode: address hwaddress thread
// expect: clean
// flags: -no-pie
// why: an unlimited stack and the old bottom-up layout move every mapping.
#include <stdlib.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <unistd.h>
int main(int argc, char **argv) {
  struct rlimit stack;
  char *volatile block = malloc(argc);
  free(block);
  if (argc == 3) return 0;
  getrlimit(RLIMIT_STACK, &stack);
  stack.rlim_cur = stack.rlim_max;
  setrlimit(RLIMIT_STACK, &stack);
  if (argc == 2) personality(ADDR_COMPAT_LAYOUT);
  return execl(argv[0], argv[0], "again", argc == 2 ? "again" : NULL, NULL);
}
