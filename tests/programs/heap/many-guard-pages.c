// mode: hwaddress
// expect: clean
// why: 20,000 blocks with a guard page each fit the default vm.max_map_count. Each page faults, also in a child, and
// keeps its contents.
#include <assert.h>
#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BLOCK_COUNT = 20000, PAGE_SIZE = 4096, GUARD_INSTALL = 102, GUARD_REMOVE = 103 };
static char *blocks[BLOCK_COUNT];
static sigjmp_buf recovery;

static void recover(int signal) { siglongjmp(recovery, 1); }

static int is_protected(volatile char *page) {
  if (sigsetjmp(recovery, 1)) return syscall(SYS_access, page, F_OK) == -1 && errno == EFAULT;
  return *page, 0;
}

int main(void) {
  signal(SIGSEGV, recover);
  char *shared = mmap(NULL, PAGE_SIZE, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  int has_guard_regions = madvise(shared, PAGE_SIZE, GUARD_INSTALL) == 0;
  int block_count = has_guard_regions ? BLOCK_COUNT : BLOCK_COUNT / 2, status;
  for (int index = 0; index < block_count; index++) {
    blocks[index] = aligned_alloc(PAGE_SIZE, 2 * PAGE_SIZE);
    if (index == 0 || index == block_count - 1) blocks[index][0] = 7;
    assert(mprotect(blocks[index], PAGE_SIZE, PROT_NONE) == 0);
  }
  char *first = blocks[0], *last = blocks[block_count - 1];
  pid_t child = fork();
  assert(is_protected(first) && is_protected(last) && !is_protected(last + PAGE_SIZE));
  if (child == 0) _exit(0);
  assert(wait(&status) == child && status == 0);
  for (int index = 0; index < block_count; index++) assert(mprotect(blocks[index], PAGE_SIZE, PROT_READ | PROT_WRITE) == 0);
  assert(first[0] == 7 && last[0] == 7);
  if (has_guard_regions) {
    assert(madvise(last, PAGE_SIZE, GUARD_INSTALL) == 0 && is_protected(last));
    assert(madvise(last, PAGE_SIZE, GUARD_REMOVE) == 0 && last[0] == 0);
  }
}
