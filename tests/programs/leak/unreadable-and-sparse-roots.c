// mode: address hwaddress
// expect: clean
// flags: -pthread
// env: LSAN_OPTIONS=detect_leaks=1:suppressions=%dir/suppressed-function.supp:print_suppressions=0
// cases: guard-region heap-guard-region no-access sparse-shared truncated-file userfaultfd one-descriptor no-descriptor
// why: the leak check finds the pointer in a mapping's one populated page, and neither faults on, blocks on nor
// populates the others. It stops threads and matches suppressions without a free descriptor.
#define _GNU_SOURCE
#include <assert.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <sanitizer/lsan_interface.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE_SIZE = 4096, PAGE_COUNT = 64, SIZE = PAGE_COUNT * PAGE_SIZE, GUARD_INSTALL = 102 };
static char *volatile region, *volatile last_block;

static char *map_region(int flags, int file) { return mmap(NULL, SIZE, PROT_READ | PROT_WRITE, flags, file, 0); }

__attribute__((noinline)) static void allocate_suppressed_block(void) { last_block = malloc(8), last_block = NULL; }

static void *allocate_blocks(void *unused) {
  *(void **)region = malloc(48);
  allocate_suppressed_block();
  return unused;
}

static void *wait_for_exit(void *unused) { return pause(), unused; }

int main(int argc, char **argv) {
  const char *name = argv[1];
  region = map_region(MAP_PRIVATE | MAP_ANONYMOUS, -1);
  if (!strcmp(name, "heap-guard-region")) region = memset(aligned_alloc(PAGE_SIZE, SIZE), 0, SIZE);
  if (!strcmp(name, "sparse-shared")) region = map_region(MAP_SHARED | MAP_ANONYMOUS, -1);
  if (!strcmp(name, "truncated-file")) {
    int file = memfd_create("", 0);
    assert(ftruncate(file, PAGE_SIZE) == 0);
    __lsan_register_root_region(region = map_region(MAP_SHARED, file), SIZE);
  }
  pthread_t thread;
  pthread_create(&thread, NULL, allocate_blocks, NULL);
  pthread_join(thread, NULL);
  pthread_create(&thread, NULL, wait_for_exit, NULL);

  if (strstr(name, "guard-region")) madvise(region + PAGE_SIZE, PAGE_SIZE, GUARD_INSTALL);
  if (!strcmp(name, "no-access") || strstr(name, "descriptor")) {
    region[PAGE_SIZE] = 1;
    assert(mprotect(region + PAGE_SIZE, PAGE_SIZE, PROT_NONE) == 0);
  }
  if (!strcmp(name, "userfaultfd")) {
    int handler = syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY);
    ioctl(handler, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API});
    ioctl(handler, UFFDIO_REGISTER, &(struct uffdio_register){{(size_t)region, SIZE}, UFFDIO_REGISTER_MODE_MISSING});
  }
  if (strstr(name, "descriptor")) {
    assert(setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, 32}) == 0);
    while (open("/dev/null", O_RDONLY) >= 0) {}
    if (!strcmp(name, "one-descriptor")) close(31);
  }

  unsigned char residency_before[PAGE_COUNT], residency_after[PAGE_COUNT];
  assert(mincore(region, SIZE, residency_before) == 0);
  assert(__lsan_do_recoverable_leak_check() == 0);
  assert(mincore(region, SIZE, residency_after) == 0);
  return memcmp(residency_before, residency_after, PAGE_COUNT) != 0;
}
