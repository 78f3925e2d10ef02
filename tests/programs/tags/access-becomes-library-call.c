// mode: hwaddress
// expect: clean
// flags: -fno-math-errno -Wno-atomic-alignment -lm -latomic
// why: the code generator passes the pointer of a store or of a wide atomic to a library function.
#include <math.h>
#include <stdlib.h>
#define NOINLINE __attribute__((noinline))
struct number { double whole, fraction, sine, cosine; int exponent; __int128 wide; };
NOINLINE void split_number(struct number *number) { number->fraction = modf(number->fraction, &number->whole); }
NOINLINE void normalize_number(struct number *number) { number->fraction = frexp(number->whole, &number->exponent); }
NOINLINE void rotate_number(struct number *number, double angle) {
  number->sine = sin(angle);
  number->cosine = cos(angle);
}
NOINLINE void increment_wide(struct number *number) { __atomic_fetch_add(&number->wide, 1, __ATOMIC_SEQ_CST); }
NOINLINE long load_unaligned(char *bytes) {
  typedef struct __attribute__((packed)) { long value; } packed_long;
  packed_long result;
  __atomic_load((packed_long *)bytes, &result, __ATOMIC_SEQ_CST);
  return result.value;
}
int main(void) {
  struct number *volatile number = calloc(2, sizeof *number);
  number->fraction = 4.5;
  split_number(number);
  normalize_number(number);
  rotate_number(number, number[1].whole);
  increment_wide(number);
  int is_wrong = number->exponent != 3 || number->cosine != 1 || number->wide != 1 ||
                 load_unaligned((char *)(number + 1) + 13);
  free(number);
  return is_wrong;
}
