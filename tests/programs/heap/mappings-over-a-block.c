// mode: hwaddress
// expect: clean
// why: what is mapped over a block's pages shows to checked code and to the kernel, also after a fork.
#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
enum { PAGE = 4096, BOTH = PROT_READ | PROT_WRITE };
int main(void) {
  struct rlimit small = {4 * PAGE, 4 * PAGE};
  if (setrlimit(RLIMIT_FSIZE, &small) || close_range(3, ~0U, 0)) return 1;
  volatile char *pages = aligned_alloc(PAGE, 3 * PAGE);
  char *start = (char *)pages, byte;
  int file = memfd_create("", 0), status;
  pages[0] = pages[PAGE] = pages[2 * PAGE] = 1;
  if (write(file, "file", 4) != 4) return 2;
  if (mmap(start, PAGE, BOTH, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != start) return 3;
  if (mmap(start + PAGE, PAGE, BOTH, MAP_FIXED | MAP_PRIVATE, file, 0) != start + PAGE) return 4;
  if (mmap(start + 2 * PAGE, PAGE, BOTH, MAP_FIXED | MAP_SHARED, file, 0) != start + 2 * PAGE) return 5;
  if (pages[0] != 0 || pages[PAGE] != 'f' || pages[2 * PAGE] != 'f') return 6;
  if (!fork()) _exit(!(pages[0] = pages[PAGE + 1] = pages[2 * PAGE] = 'c'));
  wait(&status);
  if (pages[0] != 0 || pages[PAGE + 1] != 'i' || pread(file, &byte, 1, 0) != 1 || byte != 'c') return 7;
  if (mmap(start, 3 * PAGE, BOTH, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != start) return 8;
  free(start);
  return status;
}
