#include "codec.h"
#include <lz4hc.h>

static size_t pack(char *to, size_t room, char *from, size_t size, long round) {
  if (round % 4 == 0)
    return LZ4_compress_HC(from, to, size, room, 4);
  return LZ4_compress_default(from, to, size, room);
}

static size_t unpack(char *to, size_t room, char *from, size_t size) {
  return LZ4_decompress_safe(from, to, size, room);
}
