// mode: address hwaddress thread
// expect: clean
// env address: ASAN_OPTIONS=allocator_may_return_null=1
// env hwaddress: HWASAN_OPTIONS=allocator_may_return_null=1
// env thread: TSAN_OPTIONS=allocator_may_return_null=1
// why: with the option, malloc fails as it does natively, and new calls its handler and throws.
#include <cerrno>
#include <cstdlib>
#include <new>
static volatile size_t absurd = size_t(1) << 50;
static void *volatile block;
static int handled;
int main() {
  block = malloc(absurd);
  if (block || *static_cast<volatile int *>(&errno) != ENOMEM) return 1;
  if ((block = new (std::nothrow) char[absurd])) return 2;
  std::set_new_handler([] { handled++, std::set_new_handler(nullptr); });
  try {
    block = new char[absurd];
  } catch (const std::bad_alloc &) {
    return handled != 1;
  }
  return 3;
}
