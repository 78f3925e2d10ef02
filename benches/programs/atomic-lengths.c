// One function for each kind of atomic on a byte, to compare their lengths: see docs/widening.md.
#define ORDER __ATOMIC_SEQ_CST
#define BOTH(name, expression)                                                                     \
  signed char name(signed char *byte, signed char value) { return expression; }                    \
  signed char name##_known(signed char *word, signed char value) {                                 \
    signed char *byte = (signed char *)__builtin_assume_aligned(word, 4) + 1;                      \
    return expression;                                                                             \
  }

BOTH(fetch_or, __atomic_fetch_or(byte, value, ORDER))
BOTH(fetch_and, __atomic_fetch_and(byte, value, ORDER))
BOTH(fetch_add, __atomic_fetch_add(byte, value, ORDER))
BOTH(fetch_max, __atomic_fetch_max(byte, value, ORDER))
BOTH(exchange, __atomic_exchange_n(byte, value, ORDER))
BOTH(compare_exchange, __sync_val_compare_and_swap(byte, value, 1))
