// mode: hwaddress
// expect: tag-mismatch
// flags: -fsanitize-recover=hwaddress
// env: HWASAN_OPTIONS=halt_on_error=0
// check: went on
// why: as with stock, the exit status tells of the errors that hwaddress mode survived.
#include <stdio.h>
#include <stdlib.h>
int main(void) {
  volatile char *volatile block = malloc(8);
  free((char *)block);
  block[0];
  fputs("went on\n", stderr);
}
