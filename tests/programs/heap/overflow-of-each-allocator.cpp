// mode: address hwaddress
// expect: heap-buffer-overflow
// expect hwaddress: tag-mismatch
// flags: -std=c++17
// cases: malloc calloc realloc reallocarray memalign aligned_alloc posix_memalign valloc new nothrow aligned-new large huge empty
// check: the last byte is fine
// check: heap-buffer-overflow
// check: is located 0 bytes after
// check: allocated by thread T0 here:
// why: every way to get a block gives one that ends exactly where it was asked to.
#include <cstdio>
#include <cstdlib>
#include <malloc.h>
#include <new>
#include <string_view>

__attribute__((noinline)) static void *allocate(std::string_view how, size_t &size) {
  void *block = nullptr;
  if (how == "malloc") return malloc(size);
  if (how == "calloc") return calloc(size, 1);
  if (how == "realloc") return realloc(malloc(1000), size);
  if (how == "reallocarray") return reallocarray(malloc(3), 1, size);
  if (how == "memalign") return memalign(256, size);
  if (how == "aligned_alloc") return aligned_alloc(64, size = 128);
  if (how == "posix_memalign") return posix_memalign(&block, 1 << 20, size) ? nullptr : block;
  if (how == "valloc") return valloc(size);
  if (how == "new") return new char[size];
  if (how == "nothrow") return new (std::nothrow) char[size];
  if (how == "aligned-new") return operator new(size, std::align_val_t(128));
  if (how == "large") return malloc(size += 1 << 20);
  if (how == "huge") return malloc(size += 100 << 20);
  return malloc(size = 0);
}

int main(int, char **argv) {
  size_t size = 37;
  volatile char *block = static_cast<char *>(allocate(argv[1], size));
  if (size) block[size - 1] = 1;
  fputs("the last byte is fine\n", stderr);
  block[size] = 1;
}
