// mode: address
// expect: operands are as expected
// cases: read write overlap negative double-free delete pair
// flags: -fsanitize=pointer-compare -fsized-deallocation -fno-builtin
// env: ASAN_OPTIONS=detect_invalid_pointer_pairs=1
// why: A callback gets the address and size of each operand of an error, and no other operand.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <string_view>

using Getter = int(const void **address, size_t *size);
extern "C" Getter __asan_get_report_src_address, __asan_get_report_dest_address,
    __asan_get_report_dealloc_address, __asan_get_report_first_address,
    __asan_get_report_second_address;

static struct Operand {
  Getter *get;
  const void *address;
  size_t size;
} source{__asan_get_report_src_address}, destination{__asan_get_report_dest_address},
    freed{__asan_get_report_dealloc_address}, first{__asan_get_report_first_address},
    second{__asan_get_report_second_address};

static void expect(Operand &operand, const void *address, size_t size) {
  operand.address = address;
  operand.size = size;
}

extern "C" void __asan_on_error() {
  for (const Operand &expected : {source, destination, freed, first, second}) {
    const void *address = nullptr;
    size_t size = 0;
    int is_present = expected.get(&address, &size);
    if (is_present != !!expected.address || address != expected.address || size != expected.size ||
        expected.get(nullptr, nullptr) != is_present)
      return;
  }
  fputs("operands are as expected\n", stderr);
}

int main(int, char **arguments) {
  std::string_view name = arguments[1];
  char *volatile block = static_cast<char *>(calloc(1, 16));
  char *volatile other = static_cast<char *>(operator new(8));
  if (name == "read") {
    expect(source, block + 16, 4);
    return *reinterpret_cast<volatile int *>(block + 16);
  } else if (name == "write") {
    expect(destination, block + 16, 1);
    block[16] = 1;
  } else if (name == "overlap") {
    expect(destination, block, 8);
    expect(source, block + 2, 8);
    memcpy(block, block + 2, 8);
  } else if (name == "negative") {
    volatile size_t size = -1;
    expect(destination, block, size);
    memset(block, 0, size);
  } else if (name == "double-free") {
    expect(freed, block, 0);
    free(block);
    free(block);
  } else if (name == "delete") {
    expect(freed, other, 4);
    operator delete(other, 4);
  } else {
    expect(first, block, 0);
    expect(second, other, 0);
    return block < other;
  }
}
