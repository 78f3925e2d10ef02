// mode: thread
// expect: clean
// flags: -pthread
// cases: hinted large
// exclusive: it tests thread mode's layout
// why: a mapping that the kernel places shares no shadow with the heap, a global or the stack.
#include "steps.h"
#include <stdint.h>
#include <sys/mman.h>

static const uintptr_t span = 1ul << 43, page = 4096;

static char *map(uintptr_t hint, size_t size) {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  void *start = mmap((void *)hint, size, PROT_NONE, flags, -1, 0);
  assert(start != MAP_FAILED);
  return (char *)start;
}

// Writes to `byte` beside the byte of the mapping that is a whole number of spans from it.
static void write_both(volatile char *byte, char *start, size_t size) {
  uintptr_t offset = ((uintptr_t)byte - (uintptr_t)start) % span;
  if (offset < size) {
    assert(!mprotect(start + offset / page * page, page, PROT_READ | PROT_WRITE));
    in_turn([=] { *byte = 1; }, [=] { *(volatile char *)(start + offset) = 2; });
  }
}

int main(int, char **argv) {
  static char global;
  char local, *bytes[] = {new char, &global, &local};
  CASE("hinted") {
    for (char *byte : bytes)
      for (uintptr_t hint = (uintptr_t)byte % span; hint < 1ul << 47; hint += span)
        write_both(byte, map(hint / page * page, page), page);
  }
  CASE("large") {
    const size_t size = 1ul << 38;
    for (int piece = 0; piece < 20; piece++) {
      char *start = map(0, size);
      for (char *byte : bytes)
        write_both(byte, start, size);
    }
  }
}
