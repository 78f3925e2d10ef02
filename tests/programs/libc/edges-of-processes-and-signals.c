// mode: address hwaddress thread
// expect address: heap-buffer-overflow
// expect hwaddress: tag-mismatch
// expect thread: clean
// check address: the exact fit passed
// check hwaddress: the exact fit passed
// flags: -fno-builtin -w -pthread -l:libtirpc.so.3 -I/usr/include/tirpc
// cases: spawn_argument spawn_environment spawn_array spawn_result spawn_action execv system popen
// cases: sigprocmask pthread_sigmask sigtimedwait sigaltstack sem_post sem_getvalue sem_timedwait
// cases: mutex condition rwlock once thrd_join obstack argp strtol_l xdr_encode xdr_decode xdr_string
// why: the arguments of calls that spawn, mask signals, lock and serialize are checked to their
// last byte.
#include "edges.h"
#include <argp.h>
#include <fcntl.h>
#include <locale.h>
#include <obstack.h>
#include <pthread.h>
#include <rpc/xdr.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

#define obstack_chunk_alloc malloc
#define obstack_chunk_free free

static void initialize_nothing(void) {}
static int return_zero(void *unused) { return 0; }

static void spawn_and_wait(pid_t *child, char **arguments, char **environment) {
  assert(!posix_spawn(child, "/bin/true", NULL, NULL, arguments, environment));
  assert(wait(NULL) > 0);
}

static void run(const char *wanted) {
  char *arguments[] = {"true", NULL}, encoded[32] = {0, 0, 0, 3, 'a', 'b', 'c'};
  sem_t semaphore;
  sigset_t signals;
  XDR stream;
  sem_init(&semaphore, 0, 1);
  sigemptyset(&signals);
  CASE(spawn_argument) spawn_and_wait(NULL, (char *[]){TEXT("true"), NULL}, NULL);
  CASE(spawn_environment) spawn_and_wait(NULL, arguments, (char *[]){TEXT("A=1"), NULL});
  CASE(spawn_array) spawn_and_wait(NULL, copy(arguments, sizeof arguments), NULL);
  CASE(spawn_result) spawn_and_wait(ROOM(pid_t), arguments, NULL);
  CASE(spawn_action) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    assert(!posix_spawn_file_actions_addopen(&actions, 0, TEXT("/dev/null"), O_RDONLY, 0));
    posix_spawn_file_actions_destroy(&actions);
  }
  CASE(execv) assert(execv("/no/such/file", (char *[]){TEXT("name"), NULL}) < 0);
  CASE(system) assert(!system(TEXT("true")));
  CASE(popen) assert(!pclose(popen(TEXT("true"), "r")));
  CASE(sigprocmask) assert(!sigprocmask(SIG_BLOCK, NULL, ROOM(sigset_t)));
  CASE(pthread_sigmask) assert(!pthread_sigmask(SIG_BLOCK, ROOM(sigset_t), NULL));
  CASE(sigtimedwait) assert(sigtimedwait(&signals, NULL, ROOM(struct timespec)) < 0);
  CASE(sigaltstack) assert(!sigaltstack(NULL, ROOM(stack_t)));
  CASE(sem_post) assert(!sem_post(copy(&semaphore, sizeof semaphore)));
  CASE(sem_getvalue) assert(!sem_getvalue(&semaphore, ROOM(int)));
  CASE(sem_timedwait) assert(!sem_timedwait(&semaphore, ROOM(struct timespec)));
  CASE(mutex) assert(!pthread_mutex_lock(ROOM(pthread_mutex_t)));
  CASE(condition) assert(!pthread_cond_signal(ROOM(pthread_cond_t)));
  CASE(rwlock) assert(!pthread_rwlock_rdlock(ROOM(pthread_rwlock_t)));
  CASE(once) assert(!pthread_once(ROOM(pthread_once_t), initialize_nothing));
  CASE(thrd_join) {
    thrd_t thread;
    assert(!thrd_create(&thread, return_zero, NULL) && !thrd_join(thread, ROOM(int)));
  }
  CASE(obstack) {
    struct obstack *obstack = ROOM(struct obstack);
    obstack_init(obstack);
    obstack_free(obstack, NULL);
  }
  CASE(argp) assert(!argp_parse(&(struct argp){0}, 1, (char *[]){TEXT("a"), NULL}, 0, NULL, NULL));
  CASE(strtol_l) assert(strtol_l(TEXT("12"), NULL, 10, newlocale(LC_ALL_MASK, "C", NULL)) == 12);
  CASE(xdr_encode) {
    xdrmem_create(&stream, encoded, sizeof encoded, XDR_ENCODE);
    int64_t value = -0x123456789, decoded;
    assert(xdr_int64_t(&stream, copy(&value, 8)) && !memcmp(encoded, "\xff\xff\xff\xfe\xdc", 5));
    xdrmem_create(&stream, encoded, sizeof encoded, XDR_DECODE);
    assert(xdr_hyper(&stream, &decoded) && decoded == value);
  }
  CASE(xdr_decode) {
    int32_t *value = ROOM(int32_t);
    xdrmem_create(&stream, encoded, sizeof encoded, XDR_DECODE);
    assert(xdr_int32_t(&stream, value) && *(char *)value == 3);
  }
  CASE(xdr_string) {
    xdrmem_create(&stream, encoded, sizeof encoded, XDR_DECODE);
    assert(xdr_string(&stream, &(char *){room(4)}, 10));
  }
}
