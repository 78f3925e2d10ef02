// mode: address hwaddress
// expect: clean
// why: a masked-off lane may lie past the end, or be no address at all.
#include <immintrin.h>
#include <stdlib.h>
static volatile int count = 3;
__attribute__((target("avx2"))) static int sum_of(int *values) {
  __m256i order = _mm256_setr_epi32(0, 1, 2, 3, 1 << 28, -9, 6, 7);
  __m256i on = _mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_abs_epi32(order));
  __m256i off = _mm256_cmpgt_epi32(_mm256_set1_epi32(3), _mm256_set1_epi32(count));
  _mm256_maskstore_epi32(values, on, order);
  _mm256_maskstore_epi32((int *)0xdeadbeefdeadbeef, off, order);
  __m256i gathered = _mm256_mask_i32gather_epi32(off, values, order, on, 4);
  return _mm256_extract_epi32(_mm256_add_epi32(gathered, _mm256_maskload_epi32(values, on)), 2);
}
int main(void) {
  int *values = calloc(count, sizeof(int));
  int wrong = __builtin_cpu_supports("avx2") && sum_of(values) != 4;
  free(values);
  return wrong;
}
