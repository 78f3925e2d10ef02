// The driver of a codec: packs and unpacks a megabyte of text in each round.
#pragma once
#include "bench.h"

// Both return the number of bytes that they wrote.
static size_t pack(char *to, size_t room, char *from, size_t size, long round);
static size_t unpack(char *to, size_t room, char *from, size_t size);

int main(int argc, char **argv) {
  enum { SIZE = 1 << 20 };
  char *text = make_text(SIZE, 1);
  uint64_t total = 0;
  for (long round = rounds_from(argc, argv); round > 0; round--) {
    char *packed = malloc(2 * SIZE), *copy = malloc(SIZE);
    size_t size = pack(packed, 2 * SIZE, text, SIZE, round);
    REQUIRE(unpack(copy, SIZE, packed, size) == SIZE && memcmp(copy, text, SIZE) == 0);
    total += size;
    free(packed);
    free(copy);
  }
  free(text);
  return print_result(total);
}
