#include "codec.h"
#include <zlib.h>

static size_t pack(char *to, size_t room, char *from, size_t size, long round) {
  REQUIRE(compress2((Bytef *)to, &room, (Bytef *)from, size, 1 + round % 6) == Z_OK);
  return room;
}

static size_t unpack(char *to, size_t room, char *from, size_t size) {
  REQUIRE(uncompress((Bytef *)to, &room, (Bytef *)from, size) == Z_OK);
  return room;
}
