// mode: address hwaddress thread
// expect: clean
// why: an ifunc resolver reads a global and calls helpers with addressable locals, before the runtime has started.
#include <cpuid.h>

static int add_scalar(int left, int right) { return left + right; }
static int add_vector(int left, int right) { return right + left; }
int is_vector_disabled;

__attribute__((noinline)) static void read_features(unsigned *registers) { __cpuid(1, registers[0], registers[1], registers[2], registers[3]); }

static void *resolve_add(void) {
  unsigned registers[4];
  read_features(registers);
  return !is_vector_disabled && registers[2] & bit_AVX ? add_vector : add_scalar;
}

int add_values(int left, int right) __attribute__((ifunc("resolve_add")));

int main(void) { return add_values(1, 2) != 3; }
