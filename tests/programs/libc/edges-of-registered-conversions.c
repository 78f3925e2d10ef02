// mode: address hwaddress thread
// expect address: heap-buffer-overflow
// expect hwaddress: tag-mismatch
// expect thread: clean
// check address: the exact fit passed
// check hwaddress: the exact fit passed
// flags: -fno-builtin -w
// cases: new_letter replaced_string numbered old_interface removed modifier
// why: the strings around a conversion that the program registered are checked, and the
// conversion's own arguments are not taken for strings.
#include "edges.h"
#include <printf.h>

static int print_nothing(FILE *stream, const struct printf_info *info, const void *const *values) {
  return 0;
}

// An integer and a double, and with `#` another integer.
static int get_types(const struct printf_info *info, size_t capacity, int *types, int *sizes) {
  int all_types[] = {PA_INT, PA_DOUBLE, PA_INT}, count = 2 + info->alt;
  for (int index = 0; index < count && index < capacity; index++) types[index] = all_types[index];
  return count;
}

static void run(const char *wanted) {
  char text[32];
  CASE(new_letter) {
    register_printf_specifier('Y', print_nothing, get_types);
    assert(sprintf(text, "%Y%#*Y%s", 1, 2.0, 5, 1, 2.0, 3, TEXT("abc")) == 3);
  }
  CASE(replaced_string) {
    register_printf_specifier('s', print_nothing, get_types);
    assert(sprintf(text, "%s%S", 1, 2.0, TEXT(L"abc")) == 3);
  }
  CASE(numbered) {
    register_printf_specifier('d', print_nothing, get_types);
    assert(sprintf(text, "%3$s%1$d", 1, 2.0, TEXT("abc")) == 3);
  }
  CASE(old_interface) {
    register_printf_function('n', print_nothing, (printf_arginfo_function *)get_types);
    assert(sprintf(text, "%n%s", 1, 2.0, TEXT("abc")) == 3);
  }
  CASE(removed) {
    register_printf_specifier('s', print_nothing, get_types);
    register_printf_specifier('s', NULL, NULL);
    assert(sprintf(text, "%s", TEXT("abc")) == 3);
  }
  CASE(modifier) {
    register_printf_modifier(L"n");
    assert(sprintf(text, "%.3S%nd", UNTERMINATED(L"abc"), 7) == 4);
  }
}
