// mode: address hwaddress
// expect: heap-buffer-overflow
// expect hwaddress: tag-mismatch
// cases: load store gather bytes
// why: the last enabled lane is past the end.
#include <immintrin.h>
#include <stdlib.h>
#include <string.h>
static volatile __m128i sink;
static volatile int enabled_lanes = 4;
static void *(*volatile allocate)(size_t, size_t) = calloc;
__attribute__((target("avx2"))) static void touch(const char *how, int *three) {
  __m128i lanes = _mm_setr_epi32(0, 1, 2, 3);
  __m128i mask = _mm_cmpgt_epi32(_mm_set1_epi32(enabled_lanes), lanes);
  if (!strcmp(how, "load")) sink = _mm_maskload_epi32(three, mask);
  if (!strcmp(how, "store")) _mm_maskstore_epi32(three, mask, lanes);
  if (!strcmp(how, "gather")) sink = _mm_mask_i32gather_epi32(lanes, three, lanes, mask, 4);
  if (!strcmp(how, "bytes")) _mm_maskmoveu_si128(lanes, mask, (char *)three);
}
int main(int argc, char **argv) {
  int *three = allocate(3, sizeof(int));
  if (__builtin_cpu_supports("avx2"))
    touch(argv[1], three);
  else
    _mm_maskmoveu_si128(sink, _mm_setr_epi32(-1, -1, -1, 3 - enabled_lanes), (char *)three);
  free(three);
  return 0;
}
