// mode: address hwaddress
// expect: heap-buffer-overflow
// expect hwaddress: tag-mismatch
// check: WRITE of size 5
// why: the hooks around a raw system call check its buffer.
#include <sanitizer/linux_syscall_hooks.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(void) {
  int ends[2];
  pipe(ends);
  write(ends[1], "hello", 5);
  char *block = malloc(4);
  __sanitizer_syscall_pre_read(ends[0], block, 5);
  long count = syscall(SYS_read, ends[0], block, 5);
  __sanitizer_syscall_post_read(count, ends[0], block, 5);
}
