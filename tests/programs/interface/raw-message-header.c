// mode: address hwaddress
// expect: heap-buffer-overflow
// expect hwaddress: tag-mismatch
// check: READ of size 56
// why: the hook before a raw recvmsg checks the header that the kernel will read.
#include <sanitizer/linux_syscall_hooks.h>
#include <stdlib.h>
#include <sys/socket.h>
int main(void) {
  struct msghdr *message = calloc(1, sizeof *message - 8);
  __sanitizer_syscall_pre_recvmsg(0, message, 0);
}
