// Linked into every program with --wrap=main: `--two-threads` runs it twice at once.
#include <pthread.h>
#include <string.h>

int __real_main(int argc, char **argv);

struct Invocation {
  int argc;
  char **argv;
  int status;
};

static void *run_program(void *argument) {
  struct Invocation *invocation = argument;
  invocation->status = __real_main(invocation->argc, invocation->argv);
  return NULL;
}

int __wrap_main(int argc, char **argv) {
  if (argc < 2 || strcmp(argv[1], "--two-threads") != 0)
    return __real_main(argc, argv);
  struct Invocation invocations[2] = {{argc, argv, 1}, {argc, argv, 1}};
  pthread_t thread;
  if (pthread_create(&thread, NULL, run_program, &invocations[0]) != 0)
    return 1;
  run_program(&invocations[1]);
  pthread_join(thread, NULL);
  return invocations[0].status | invocations[1].status;
}
