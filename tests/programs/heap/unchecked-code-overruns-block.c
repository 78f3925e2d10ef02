// mode: hwaddress
// expect: allocation-tail-overwritten
// cases: malloc calloc realloc
// why: a prebuilt library's stray terminator shows when the block is freed.
#include <stdlib.h>
__attribute__((noinline, no_sanitize("hwaddress"))) static void end(volatile char *text, int at) {
  text[at] = 0;
}
int main(int argc, char **argv) {
  char kind = argv[1][0];
  char *text = kind == 'm' ? malloc(31) : kind == 'c' ? calloc(31, 1) : realloc(malloc(99), 31);
  end(text, 29 + argc);
  free(text);
}
