// mode: address hwaddress thread
// expect: ulimit -v
// why: a limit on address space is named as the cause.
#include <sys/resource.h>
#include <unistd.h>
int main(int argc, char **argv) {
  struct rlimit space = {1 << 30, 1 << 30};
  return argc == 1 && !setrlimit(RLIMIT_AS, &space) && execl(argv[0], argv[0], "again", NULL);
}
