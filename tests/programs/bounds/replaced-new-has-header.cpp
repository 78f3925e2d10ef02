// mode: address hwaddress
// expect: clean
// flags: -x c++ %dir/operators-with-header.inc
// exclusive: it replaces operator new
// why: an operator new from another translation unit keeps a header before each block.
#include <new>
__attribute__((noinline)) void *allocate_for_subsystem(std::size_t size, long subsystem) {
  void *block = ::operator new(size);
  static_cast<long *>(block)[-1] = subsystem;
  return block;
}
int main() { ::operator delete(allocate_for_subsystem(24, 7)); }
