// mode: address
// expect: Direct leak of 77 byte(s)
// cases: 6000 50000 3000000
// why: the unwritten part of a new block must not keep alive what a freed block pointed to.
#include <stdlib.h>
static void *volatile kept[16];
__attribute__((noinline)) static void leak_through_freed_blocks(void) {
  void *leaked = malloc(77);
  for (int index = 0; index < 10000; index++) {
    void *volatile *block = malloc(2000);
    for (int word = 0; word < 250; word++) block[word] = leaked;
    free((void *)block);
  }
}
int main(int argc, char **argv) {
  leak_through_freed_blocks();
  for (int index = 0; index < 16; index++) kept[index] = malloc(atoi(argv[1]));
}
