// mode: address hwaddress
// expect: heap-buffer-overflow
// flags: -x c++ %dir/operators-with-header.inc
// why: a far index is still reported when it leaves the block that a replaced operator new allocated.
#include <cstdint>
int main() {
  volatile char *block = static_cast<char *>(operator new(24));
  char *volatile other = static_cast<char *>(operator new(24));
  volatile long index = reinterpret_cast<intptr_t>(other) - reinterpret_cast<intptr_t>(block);
  block[index] = 1;
}
