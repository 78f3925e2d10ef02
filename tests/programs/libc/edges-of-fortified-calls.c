// mode: address hwaddress thread
// expect address: heap-buffer-overflow
// expect hwaddress: tag-mismatch
// expect thread: clean
// check address: the exact fit passed
// check hwaddress: the exact fit passed
// flags: -fno-builtin -w
// cases: memcpy memmove mempcpy memset wmemcpy strcpy stpcpy strncpy strcat strncat wcscpy sprintf
// cases: snprintf printf read fread fgets realpath
// cases: sprintf_seen snprintf_seen read_seen fread_seen fgets_seen
// why: a fortified call is checked as the plain one is, whatever size the compiler passes.
#include "edges.h"
#include <fcntl.h>
#include <unistd.h>

// What `_FORTIFY_SOURCE` makes of a call whose target has this size.
#define KNOWN ((size_t)1000)
void *__memcpy_chk(), *__memmove_chk(), *__mempcpy_chk(), *__memset_chk(), *__wmemcpy_chk();
char *__strcpy_chk(), *__stpcpy_chk(), *__strncpy_chk(), *__strcat_chk(), *__strncat_chk();
char *__fgets_chk(), *__realpath_chk(), *__wcscpy_chk();
int __sprintf_chk(), __snprintf_chk(), __printf_chk();
size_t __read_chk(), __fread_chk();

static void run(const char *wanted) {
  const size_t four = 4, one = 1;
  static FILE *zeros;
  zeros = fopen("/dev/zero", "r");
  CASE(memcpy) __memcpy_chk(room(4), "abc", four, KNOWN);
  CASE(memmove) __memmove_chk(room(4), "abc", four, KNOWN);
  CASE(mempcpy) __mempcpy_chk(room(4), "abc", four, KNOWN);
  CASE(memset) __memset_chk(room(4), 0, four, KNOWN);
  CASE(wmemcpy) __wmemcpy_chk(WIDE_ROOM(4), L"abc", four, KNOWN);
  CASE(strcpy) __strcpy_chk(room(4), "abc", KNOWN);
  CASE(stpcpy) __stpcpy_chk(room(4), "abc", KNOWN);
  CASE(strncpy) __strncpy_chk(room(4), "a", four, KNOWN);
  CASE(strcat) __strcat_chk(room(4), "abc", KNOWN);
  CASE(strncat) __strncat_chk(room(5), "abcde", four, KNOWN);
  CASE(wcscpy) __wcscpy_chk(WIDE_ROOM(4), L"abc", KNOWN);
  CASE(sprintf) __sprintf_chk(room(4), 1, KNOWN, "%d", 123);
  CASE(snprintf) __snprintf_chk(room(4), four, 1, KNOWN, "%d", 123456);
  CASE(printf) __printf_chk(1, "%s", TEXT("abc"));
  CASE(read) __read_chk(fileno(zeros), room(4), four, KNOWN);
  CASE(fread) __fread_chk(room(4), KNOWN, one, four, zeros);
  CASE(fgets) __fgets_chk(room(4), KNOWN, 4, fmemopen("abcdef", 6, "r"));
  CASE(realpath) __realpath_chk("/dev/../dev", room(5), (size_t)4096);

  // Here the compiler sees the true size, and libc alone would abort without a report.
  const size_t seen = four - shortfall;
  CASE(sprintf_seen) __sprintf_chk(room(4), 1, seen, "%d", 123);
  CASE(snprintf_seen) __snprintf_chk(room(4), four, 1, seen, "%d", 123456);
  CASE(read_seen) __read_chk(fileno(zeros), room(4), four, seen);
  CASE(fread_seen) __fread_chk(room(4), seen, one, four, zeros);
  CASE(fgets_seen) __fgets_chk(room(4), seen, 100, fmemopen("ab\ncd", 5, "r"));
}
