// mode: address hwaddress thread
// expect address: heap-buffer-overflow
// expect hwaddress: tag-mismatch
// expect thread: clean
// check address: the exact fit passed
// check hwaddress: the exact fit passed
// flags: -fno-builtin -w
// cases: memcpy_to memcpy_from memmove mempcpy memccpy memset bzero explicit_bzero bcopy memcmp
// cases: bcmp memchr_found memchr_absent memrchr rawmemchr memmem wmemcpy wmemmove wmemset wmemchr
// cases: wmemcmp
// why: each mem* function and wide form touches exactly the bytes that it is defined to.
#include "edges.h"

static void run(const char *wanted) {
  char wide_enough[300] = "abcde";
  wchar_t wide[8];
  CASE(memcpy_to) assert(!memcmp(memcpy(room(5), "abcde", 5), "abcde", 5));
  CASE(memcpy_from) memcpy(wide_enough, room(300), 300);
  CASE(memmove) memmove(room(41), wide_enough, 41);
  CASE(mempcpy) assert(((char *)mempcpy(room(3), "abc", 3))[-1] == 'c');
  CASE(memccpy) assert(memccpy(room(3), "abcde", 'c', 100));
  CASE(memset) memset(room(4097), 1, 4097);
  CASE(bzero) bzero(room(9), 9);
  CASE(explicit_bzero) explicit_bzero(room(9), 9);
  CASE(bcopy) bcopy(room(9), wide_enough, 9);
  CASE(memcmp) assert(memcmp(UNTERMINATED("zbcde"), wide_enough, 5) > 0);
  CASE(bcmp) assert(!bcmp(wide_enough, UNTERMINATED("abcde"), 5));
  CASE(memchr_found) assert(memchr(TEXT("abc"), 0, 1000));
  CASE(memchr_absent) assert(!memchr(UNTERMINATED("abc"), 'z', 3));
  CASE(memrchr) assert(*(char *)memrchr(UNTERMINATED("abc"), 'a', 3) == 'a');
  CASE(rawmemchr) assert(rawmemchr(TEXT("abc"), 0));
  CASE(memmem) assert(memmem(UNTERMINATED("abcd"), 4, "bc", 2));
  CASE(wmemcpy) wmemcpy(WIDE_ROOM(2), L"ab", 2);
  CASE(wmemmove) wmemmove(wide, WIDE_ROOM(2), 2);
  CASE(wmemset) wmemset(WIDE_ROOM(3), L'x', 3);
  CASE(wmemchr) assert(!wmemchr(WIDE_ROOM(3), L'x', 3));
  CASE(wmemcmp) assert(wmemcmp(L"abc", WIDE_ROOM(3), 3));
}
