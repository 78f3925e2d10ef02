#include "codec.h"
#include <zstd.h>

static size_t pack(char *to, size_t room, char *from, size_t size, long round) {
  return ZSTD_compress(to, room, from, size, 1 + round % 7);
}

static size_t unpack(char *to, size_t room, char *from, size_t size) {
  return ZSTD_decompress(to, room, from, size);
}
