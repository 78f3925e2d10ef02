// mode: address
// expect: heap-use-after-free
// why: posix_spawn reads the strings of its argument list.
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
extern char **environ;
int main(void) {
  char *volatile name = strdup("true");
  pid_t child;
  free(name);
  posix_spawn(&child, "/bin/true", NULL, NULL, (char *[]){name, NULL}, environ);
  wait(NULL);
}
