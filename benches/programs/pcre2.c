// A backtracking matcher, without its JIT.
#include "bench.h"
#include <pcre2.h>

static const char *const patterns[] = {"\\b(\\w+) \\1\\b", "(?m)^[a-m]\\w* .*?[aeiou]$",
                                       "(?i)[AEIOU]{2,}\\w+|q[^u ]", "(\\w)(\\w)\\2\\1"};

int main(int argc, char **argv) {
  enum { SIZE = 1 << 17 };
  char *text = make_text(SIZE, 1);
  uint64_t total = 0;
  for (long round = rounds_from(argc, argv); round > 0; round--) {
    int error;
    size_t at;
    PCRE2_SPTR pattern = (PCRE2_SPTR)patterns[round % 4];
    pcre2_code *code = pcre2_compile(pattern, PCRE2_ZERO_TERMINATED, 0, &error, &at, NULL);
    REQUIRE(code);
    pcre2_match_data *match = pcre2_match_data_create_from_pattern(code, NULL);
    for (at = 0; pcre2_match(code, (PCRE2_SPTR)text, SIZE, at, 0, match, NULL) > 0; total++)
      at = pcre2_get_ovector_pointer(match)[1];
    pcre2_match_data_free(match);
    pcre2_code_free(code);
  }
  free(text);
  return print_result(total);
}
