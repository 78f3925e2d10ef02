// mode: address
// expect: clean
// why: poison that a vfork child leaves on the shared stack is gone when the parent resumes.
#include <sanitizer/asan_interface.h>
#include <sys/wait.h>
#include <unistd.h>
static char *volatile poisoned_buffer;
__attribute__((noinline, no_sanitize("address"))) static void poison_and_exit(void) {
  _Alignas(8) char buffer[100000];
  __asan_poison_memory_region(poisoned_buffer = buffer, sizeof buffer);
  _exit(0);
}
int main(void) {
  int status;
  pid_t child = vfork();
  if (child == 0) poison_and_exit();
  return waitpid(child, &status, 0) != child || status || __asan_region_is_poisoned(poisoned_buffer, 100000);
}
