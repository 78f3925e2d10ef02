// mode: address
// expect: clean
// flags:
// why: A lock-free list keeps its only pointer to a node with an ABA counter in the top 16 bits, so the node is reachable.
#include <stdint.h>
#include <stdlib.h>

volatile uint64_t list_head;

__attribute__((noinline)) static void push_node(uint64_t counter) { list_head = (uint64_t)malloc(48) | counter << 48; }

__attribute__((noinline)) static void overwrite_stack(void) {
  volatile char *padding = __builtin_alloca(8192);
  for (int index = 0; index < 8192; index++) padding[index] = 0;
}

int main(void) {
  push_node(0x1234);
  overwrite_stack();
}
