// mode: address hwaddress thread
// expect address: heap-buffer-overflow
// expect hwaddress: tag-mismatch
// expect thread: clean
// check address: the exact fit passed
// check hwaddress: the exact fit passed
// flags: -fno-builtin -w
// cases: format string precision starred past_the_registers numbered wide_string wide_precision
// cases: count sprintf snprintf_generous snprintf_cut vsnprintf asprintf swprintf_to swprintf_from
// cases: scan_input scan_integer scan_float scan_string scan_set scan_characters scan_count
// cases: scan_numbered scan_stops vsscanf swscanf
// why: printf and scanf find each pointer among any arguments, and take its true extent.
#include "edges.h"
#include <stdarg.h>
#include <stdint.h>

static int print_list(char *to, size_t size, const char *format, ...) {
  va_list list;
  va_start(list, format);
  int length = vsnprintf(to, size, format, list);
  va_end(list);
  return length;
}

static int scan_list(const char *input, const char *format, ...) {
  va_list list;
  va_start(list, format);
  int count = vsscanf(input, format, list);
  va_end(list);
  return count;
}

static void run(const char *wanted) {
  char buffer[200], *made;
  wchar_t wide[20];
  int number;
  CASE(format) printf(TEXT("abc"));
  CASE(string) printf("%s %s", (char *)NULL, TEXT("abc"));
  CASE(precision) fprintf(stdout, "%.3s", UNTERMINATED("abc"));
  CASE(starred) dprintf(1, "%*.*s", 9, 3, UNTERMINATED("abc"));
  CASE(past_the_registers) {
    sprintf(buffer, "%d%d%d%d%d %g%g%g%g%g%g%g%g%g %Lg %m %s", 1, 2, 3, 4, 5, 1., 2., 3., 4., 5.,
            6., 7., 8., 9., 1.5L, TEXT("abc"));
    assert(!strncmp(buffer, "12345 123456789 1.5 ", 20) && strstr(buffer, " abc"));
  }
  CASE(numbered) {
    sprintf(buffer, "%3$.*2$s %1$Lg", 2.5L, 3, UNTERMINATED("abc"));
    assert(!strcmp(buffer, "abc 2.5"));
  }
  CASE(wide_string) printf("%ls", TEXT(L"abc"));
  CASE(wide_precision) printf("%.3ls", UNTERMINATED(L"abc"));
  CASE(count) printf("ab%hn", ROOM(short));
  CASE(sprintf) assert(sprintf(room(4), "%d", 123) == 3);
  CASE(snprintf_generous) snprintf(room(4), 1000, "%d", 123);
  CASE(snprintf_cut) assert(snprintf(room(4), 4, "%d", 123456) == 6);
  CASE(vsnprintf) print_list(NULL, 0, "%f%s", 1., TEXT("abc"));
  CASE(asprintf) asprintf(&made, "%s", TEXT("abc")), free(made);
  CASE(swprintf_to) swprintf(WIDE_ROOM(4), 100, L"%d", 123);
  CASE(swprintf_from) swprintf(wide, 20, L"%.3ls", UNTERMINATED(L"abc"));

  CASE(scan_input) sscanf(TEXT("12"), "%d", &number);
  CASE(scan_integer) assert(sscanf("1 2", "%*d %jd", ROOM(intmax_t)) == 1);
  CASE(scan_float) sscanf("1.5", "%lf", ROOM(double));
  CASE(scan_string) sscanf("abc def", "%s", room(4));
  CASE(scan_set) sscanf("a]c,d", "%[]a-c]", room(4));
  CASE(scan_characters) sscanf("abcdef", "%3c", room(3));
  CASE(scan_count) sscanf("abc", "abc%n", ROOM(int));
  CASE(scan_numbered) sscanf("1 2", "%2$d %1$hd", ROOM(short), &number);
  CASE(scan_stops) assert(sscanf("1 x", "%d %d", ROOM(int), (int *)(buffer + 199)) == 1);
  CASE(vsscanf) scan_list("abc", "%s", room(4));
  CASE(swscanf) swscanf(L"abc", L"%ls", WIDE_ROOM(4));
}
