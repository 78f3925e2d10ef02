// mode: thread
// expect: Write of size 4
// check: ThreadSanitizer: reported 1 warnings
// env: ASAN_OPTIONS=quarantine_size_mb=0
// cases: unmap free
// why: A benign-race annotation ends with its memory, and lasts for the part that stays mapped.
#include "steps.h"
#include <sys/mman.h>

extern "C" void AnnotateBenignRaceSized(const char *, int, const volatile void *, size_t, const char *);

template <class Word> [[gnu::noinline]] static void race_on(void *address) {
  auto write_word = [=] { *(volatile Word *)address = 1; };
  in_turn(write_word, write_word);
}

int main(int, char **argv) {
  CASE("unmap") {
    const int protection = PROT_READ | PROT_WRITE, flags = MAP_PRIVATE | MAP_ANONYMOUS;
    char *pages = (char *)mmap(nullptr, 8192, protection, flags, -1, 0);
    AnnotateBenignRaceSized(__FILE__, __LINE__, pages, 8192, "");
    mmap(pages, 4096, protection, flags | MAP_FIXED, -1, 0);
    race_on<short>(pages + 4096);
    race_on<int>(pages);
  }
  CASE("free") {
    void *block = malloc(200);
    size_t address = (size_t)block;
    AnnotateBenignRaceSized(__FILE__, __LINE__, block, 200, "");
    race_on<short>(block);
    free(block);
    for (int attempt = 0; attempt < 100000; attempt++)
      if (block = malloc(200), escape(block), (size_t)block == address)
        return race_on<int>(block), 0;
  }
}
