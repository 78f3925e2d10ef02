// mode: address hwaddress
// expect: clean
// flags: -mllvm -prustsan-widen-atomics=64
// why: the word around each of these bytes overhangs its object, but checks keep the byte's width
#include <assert.h>
#include <stdlib.h>

char global[3];

static void use(char *byte) {
  char expected = 1;
  *byte = 0;
  assert(__atomic_fetch_add(byte, 1, __ATOMIC_SEQ_CST) == 0);
  assert(__atomic_compare_exchange_n(byte, &expected, 2, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST));
  assert(__atomic_or_fetch(byte, 4, __ATOMIC_SEQ_CST) == 6);
}

int main(int count, char **arguments) {
  char local[3], *block = malloc(3);
  void (*volatile opaque)(char *) = use;
  opaque(&global[count + 1]);
  opaque(&local[count + 1]);
  opaque(&block[count + 1]);
  use(&global[2]);
  use(&local[2]);
  use(&block[2]);
  free(block);
}
