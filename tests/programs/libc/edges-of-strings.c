// mode: address hwaddress thread
// expect address: heap-buffer-overflow
// expect hwaddress: tag-mismatch
// expect thread: clean
// check address: the exact fit passed
// check hwaddress: the exact fit passed
// flags: -fno-builtin -w
// cases: strlen strnlen strcpy_to strcpy_from stpcpy strncpy_pads strncpy_from stpncpy strcat
// cases: strncat_to strncat_from strdup strndup strcmp strcmp_differs strncmp strcasecmp
// cases: strncasecmp strcoll strxfrm strchr_found strchr_absent strchr_end strrchr strstr_found
// cases: strstr_wanted strcasestr strspn strcspn strpbrk strtok strtok_r strsep wcslen wcscpy
// cases: wcsncpy wcscat wcsncat wcsdup wcscmp wcschr wcsstr
// cases: wcscmp_equal wcscasecmp
// why: each string function reads and writes as far as it must, and no further.
#include "edges.h"

static void run(const char *wanted) {
  char buffer[32] = "", *rest;
  CASE(strlen) assert(strlen(TEXT("abc")) == 3);
  CASE(strnlen) assert(strnlen(UNTERMINATED("abc"), 3) == 3);
  CASE(strcpy_to) assert(!strcmp(strcpy(room(4), "abc"), "abc"));
  CASE(strcpy_from) strcpy(buffer, TEXT("abc"));
  CASE(stpcpy) assert(!*stpcpy(room(4), "abc"));
  CASE(strncpy_pads)
    assert(!memcmp(strncpy(memset(room(9), 1, 8), "abc", 9), "abc\0\0\0\0", 8));
  CASE(strncpy_from) strncpy(buffer, UNTERMINATED("abc"), 3);
  CASE(stpncpy) stpncpy(room(9), "abc", 9);
  CASE(strcat) assert(!strcmp(strcat(strcpy(room(5), "ab"), "cd"), "abcd"));
  CASE(strncat_to) strncat(strcpy(room(5), "ab"), "cdef", 2);
  CASE(strncat_from) strncat(buffer, UNTERMINATED("abc"), 3);
  CASE(strdup) free(strdup(TEXT("abc")));
  CASE(strndup) {
    rest = strndup(UNTERMINATED("abc"), 3);
    assert(!strcmp(rest, "abc"));
    free(rest);
  }
  CASE(strcmp) assert(!strcmp(TEXT("longer than one vector"), "longer than one vector"));
  CASE(strcmp_differs) assert(strcmp("abcd", UNTERMINATED("ab\xff")) < 0);
  CASE(strncmp) assert(!strncmp(UNTERMINATED("abc"), "abcd", 3));
  CASE(strcasecmp) assert(strcasecmp(UNTERMINATED("aBz"), "Abc") > 0);
  CASE(strncasecmp) assert(!strncasecmp("Abcd", UNTERMINATED("aBc"), 3));
  CASE(strcoll) assert(!strcoll(TEXT("abc"), "abc"));
  CASE(strxfrm) strxfrm(room(4), "abc", 100);
  CASE(strchr_found) assert(*strchr(UNTERMINATED("abc"), 'c') == 'c');
  CASE(strchr_absent) assert(!strchr(TEXT("abc"), 'z'));
  CASE(strchr_end) assert(strchr(TEXT("abc"), 0));
  CASE(strrchr) assert(!strcmp(strrchr(TEXT("abab"), 'a'), "ab"));
  CASE(strstr_found) assert(strstr(UNTERMINATED("abc"), "bc"));
  CASE(strstr_wanted) assert(strstr("abc", TEXT("bc")));
  CASE(strcasestr) assert(!strcasestr(TEXT("abc"), "Z"));
  CASE(strspn) assert(strspn(UNTERMINATED("aab"), "a") == 2);
  CASE(strcspn) assert(strcspn("abc", TEXT("xy")));
  CASE(strpbrk) assert(!strpbrk(TEXT("abc"), "xy"));
  CASE(strtok) {
    assert(!strcmp(strtok(TEXT(",a,,b"), ","), "a"));
    assert(strtok(NULL, ",")[0] == 'b' && !strtok(NULL, ","));
  }
  CASE(strtok_r) strtok_r(TEXT("ab"), ",", &rest);
  CASE(strsep) rest = TEXT("ab"), strsep(&rest, ",");
  CASE(wcslen) assert(wcslen(TEXT(L"abc")));
  CASE(wcscpy) wcscpy(WIDE_ROOM(3), L"ab");
  CASE(wcsncpy) wcsncpy(WIDE_ROOM(5), L"ab", 5);
  CASE(wcscat) wcscat(WIDE_ROOM(3), L"ab");
  CASE(wcsncat) wcsncat(WIDE_ROOM(3), L"abc", 2);
  CASE(wcsdup) free(wcsdup(TEXT(L"abc")));
  CASE(wcscmp) assert(wcscmp(UNTERMINATED(L"abz"), L"abc"));
  CASE(wcscmp_equal) assert(!wcscmp(TEXT(L"abc"), L"abc"));
  CASE(wcscasecmp) assert(wcscasecmp(UNTERMINATED(L"aBz"), L"Abc") > 0);
  CASE(wcschr) assert(!wcschr(TEXT(L"abc"), L'z'));
  CASE(wcsstr) assert(!wcsstr(TEXT(L"abc"), L"z"));
}
