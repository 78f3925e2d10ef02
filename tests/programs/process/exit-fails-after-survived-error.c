// mode: hwaddress thread
// expect hwaddress: tag-mismatch
// expect thread: heap-use-after-free
// flags hwaddress: -fsanitize-recover=hwaddress
// env: HWASAN_OPTIONS=halt_on_error=0
// cases: _exit _Exit quick_exit overflow
// why: no way to exit turns a run that had a report into a success, not even a status of 256.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
  volatile int *volatile block = malloc(sizeof(int));
  free((void *)block);
  (void)*block;
  if (!strcmp(argv[1], "_Exit")) _Exit(0);
  if (!strcmp(argv[1], "quick_exit")) quick_exit(0);
  _exit(strcmp(argv[1], "overflow") ? 0 : 256);
}
