// Runs each widened operation beside its plain twin, on equal memory, and compares the results and
// every byte around them. The test that builds this generates the operations and their table.
#include "system.h"
#include <stdint.h>

// Returns the old value, and in bit 32 whether a compare-exchange succeeded.
typedef uint64_t Operation(unsigned char *base, uint32_t operand, uint32_t replacement);

struct Case {
  const char *name;
  Operation *widened, *plain;
  // The field's size, its offset in the word, and the offset of the pointer that is passed.
  uint32_t size, offset, passed_offset;
  // For a floating-point type, the lowest exponent bit of each lane.
  uint32_t exponent_bits;
};

extern const struct Case cases[];
extern const uint32_t case_count;

// The word under test, between two others.
typedef union {
  _Alignas(8) uint64_t words[3];
  unsigned char bytes[24];
} Memory;

static uint64_t next_random(void) {
  static uint64_t state = 0x9e3779b97f4a7c15;
  state ^= state << 13;
  state ^= state >> 7;
  return state ^= state << 17;
}

static void store(unsigned char *field, uint32_t size, uint32_t value) {
  if (size == 1)
    *field = value;
  else if (size == 2)
    *(uint16_t *)field = value;
  else
    *(uint32_t *)field = value;
}

static int agree(const struct Case *c, uint32_t old, uint32_t operand) {
  Memory widened, plain;
  uint64_t noise = next_random();
  for (int word = 0; word < 3; word++)
    widened.words[word] = plain.words[word] = noise;
  unsigned char *widened_word = widened.bytes + 8, *plain_word = plain.bytes + 8;
  store(widened_word + c->offset, c->size, old);
  store(plain_word + c->offset, c->size, old);

  uint32_t replacement = noise >> 20;
  int same = c->widened(widened_word + c->passed_offset, operand, replacement) ==
             c->plain(plain_word + c->passed_offset, operand, replacement);
  for (int word = 0; word < 3; word++)
    same &= widened.words[word] == plain.words[word];
  return same;
}

static int agree_on_all_pairs(const struct Case *c) {
  for (uint32_t pair = 0; pair < 1 << 16; pair++)
    if (!agree(c, pair >> 8, pair & 0xff))
      return 0;
  return 1;
}

// Half of the values lie where sums wrap and signs change. None is a NaN, whose bits may vary.
static uint32_t sample(const struct Case *c) {
  uint64_t random = next_random();
  uint32_t edge = (random & 2 ? 1u << (c->size * 8 - 1) : 0) + (random >> 2 & 3) - 2;
  return (random & 1 ? edge : random >> 32) & ~c->exponent_bits;
}

static int agree_on_samples(const struct Case *c) {
  for (int round = 0; round < 2000; round++) {
    uint32_t old = sample(c), operand = sample(c);
    if (!agree(c, old, operand) || !agree(c, old, old))
      return 0;
  }
  return 1;
}

int main(void) {
  int failed = 0;
  for (const struct Case *c = cases; c < cases + case_count; c++) {
    int passed = c->size == 1 ? agree_on_all_pairs(c) : agree_on_samples(c);
    print(passed ? "" : c->name);
    print(passed ? "." : " differs\n");
    failed |= !passed;
  }
  return failed;
}

// Code generators call these. Both twins share them, so they need not round or mind NaNs.
float fmaxf(float left, float right) { return left > right ? left : right; }
float fminf(float left, float right) { return left < right ? left : right; }
#if __clang_major__ > 19 || !defined(__arm__)
__bf16 __truncsfbf2(float value) {
  return __builtin_bit_cast(__bf16, (uint16_t)(__builtin_bit_cast(uint32_t, value) >> 16));
}
#endif
