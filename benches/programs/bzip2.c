#include "codec.h"
#include <bzlib.h>

static size_t pack(char *to, size_t room, char *from, size_t size, long round) {
  unsigned length = room;
  REQUIRE(BZ2_bzBuffToBuffCompress(to, &length, from, size, 5 + round % 5, 0, 0) == BZ_OK);
  return length;
}

static size_t unpack(char *to, size_t room, char *from, size_t size) {
  unsigned length = room;
  REQUIRE(BZ2_bzBuffToBuffDecompress(to, &length, from, size, 0, 0) == BZ_OK);
  return length;
}
