// mode: address
// expect: detected memory leaks
// why: what a constructor left on the stack lies under libc's start-up frames, and is no root.
#include <stdlib.h>
void *volatile kept;
__attribute__((constructor)) static void make(void) {
  void *volatile copies[256];
  kept = malloc(24);
  for (int i = 0; i < 256; i++) copies[i] = kept;
}
int main(void) { kept = NULL; }
