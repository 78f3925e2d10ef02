// mode: address hwaddress thread
// expect: clean
// why: vfork, posix_spawn, system and a fork on a heap stack each leave the parent as it was.
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>
static char *volatile block;
static int failures;
static void reap(pid_t child) {
  int status;
  failures += waitpid(child, &status, 0) != child || status || *block != 1;
}
__attribute__((noinline)) static void become_true(int length) {
  char path[length];
  execl(strcpy(path, "/bin/true"), "true", NULL);
  _exit(1);
}
static void fork_here(void) {
  volatile int local = 1;
  pid_t child = fork();
  if (!child) local = *block = 2, _exit(0);
  reap(child);
  failures += local != 1;
}
int main(int argc, char **argv) {
  *(block = malloc(1)) = 1;
  pid_t child = vfork();
  if (!child) become_true(argc + 20);
  reap(child);
  char *arguments[] = {"true", 0};
  failures += posix_spawn(&child, "/bin/true", 0, 0, arguments, 0);
  reap(child);
  ucontext_t home, fiber;
  getcontext(&fiber);
  fiber.uc_stack = (stack_t){.ss_sp = malloc(1 << 20), .ss_size = 1 << 20};
  fiber.uc_link = &home;
  makecontext(&fiber, fork_here, 0);
  swapcontext(&home, &fiber);
  free(fiber.uc_stack.ss_sp);
  return failures + system("exit 0");
}
