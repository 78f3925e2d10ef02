// mode: address hwaddress thread
// expect: clean
// flags: -std=c++17 -fsized-deallocation
// why: the forms of new and delete that a program leaves alone call the two that it defines.
#include <cstdlib>
#include <new>
#include <string>
static volatile int live;
void *operator new(size_t size) {
  if (size > 1 << 20) throw std::bad_alloc();
  live++;
  return static_cast<char *>(malloc(size + 16)) + 16;
}
void operator delete(void *block) noexcept {
  if (block) live--, free(static_cast<char *>(block) - 16);
}
struct alignas(128) Aligned { char byte; };
int main() {
  int before = live;
  int *volatile one = new int, *volatile many = new int[5], *volatile quiet = new (std::nothrow) int;
  char *volatile refused = new (std::nothrow) char[2 << 20];
  Aligned *volatile aligned = new Aligned;
  if (live != before + 3 || refused) return 1;
  delete one, delete[] many, delete quiet, delete aligned;
  return live != before;
}
