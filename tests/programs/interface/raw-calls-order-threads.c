// mode: address hwaddress thread
// expect: clean
// flags: -pthread
// why: every hook links, and a raw write and read that have them order two threads.
#include <pthread.h>
#include <sanitizer/linux_syscall_hooks.h>
#include <sys/syscall.h>
#include <unistd.h>
#define RAW(name, ...)                                                                             \
  (__sanitizer_syscall_pre_##name(__VA_ARGS__),                                                    \
   __sanitizer_syscall_post_##name(syscall(SYS_##name, __VA_ARGS__), __VA_ARGS__))
static int ends[2], answer;
static void *produce(void *unused) {
  answer = 42;
  RAW(write, ends[1], "!", 1);
  return unused;
}
int main(void) {
  pthread_t thread;
  char byte;
  RAW(alarm, 0);
  RAW(pipe, ends);
  pthread_create(&thread, 0, produce, 0);
  RAW(read, ends[0], &byte, 1);
  int seen = answer;
  pthread_join(thread, 0);
  RAW(close, ends[0]);
  return seen != 42;
}
