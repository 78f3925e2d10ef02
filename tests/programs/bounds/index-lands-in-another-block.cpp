// mode: address hwaddress
// expect: heap-buffer-overflow
// cases: malloc new
// why: the block comes from the allocator in this very function, so its size is known.
#include <cstdint>
#include <cstdlib>
static char *volatile neighbour;
static long distance(const volatile char *from) {
  neighbour = new char[24];
  return reinterpret_cast<intptr_t>(neighbour) - reinterpret_cast<intptr_t>(from);
}
int main(int argc, char **argv) {
  if (argv[1][0] == 'm') {
    volatile char *block = static_cast<char *>(std::malloc(22 + argc));
    volatile long index = distance(block);
    block[index] = 1;
  } else {
    volatile char *block = new char[24];
    volatile long index = distance(block);
    block[index] = 1;
  }
  return 0;
}
