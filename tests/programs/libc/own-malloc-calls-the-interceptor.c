// mode: address hwaddress
// expect: use-after-free
// why: a program that wraps malloc reaches the checked one by stock's name for it, and may use libc.
#include <stdlib.h>
#include <unistd.h>
void *__interceptor_malloc(size_t);
void *malloc(size_t size) {
  write(1, &size, 0);
  return __interceptor_malloc(size);
}
int main(void) {
  char *volatile block = malloc(8);
  free(block);
  return block[0];
}
