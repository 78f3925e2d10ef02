// A library that defines names which the runtime intercepts, and the program that uses it.
#ifdef LIBRARY
int shutdown;
int *shutdown_address = &shutdown;
__thread int sigset = 5;
long time(long *result) { return 42; }
int update_variables(void) {
  shutdown = 1;
  return *shutdown_address + ++sigset;
}
#else
#include <dlfcn.h>
#include <time.h>
int update_variables(void);
int main(void) {
  if (time(0) != 42 || update_variables() != 7) return 1;
#ifdef USES_VARIABLES
  extern int shutdown;
  if (shutdown != 1) return 2;
#endif
  return *(int *)dlsym(RTLD_DEFAULT, "shutdown") != 1;
}
#endif
