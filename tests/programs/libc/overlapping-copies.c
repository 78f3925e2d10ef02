// mode: address
// expect: -param-overlap
// flags: -fno-builtin
// cases: memcpy mempcpy strcpy stpcpy strncpy strcat strncat wcscpy
// why: a copy between ranges that share a byte is undefined.
#define _GNU_SOURCE
#include <string.h>
#include <wchar.h>
#define CASE(name) if (!strcmp(arguments[1], #name))
int main(int count, char **arguments) {
  char text[32] = "abcd";
  wchar_t wide[32] = L"abcd";
  CASE(memcpy) memcpy(text + 3, text, 4);
  CASE(mempcpy) mempcpy(text, text + 3, 4);
  CASE(strcpy) strcpy(text + 4, text);
  CASE(stpcpy) stpcpy(text, text + 2);
  CASE(strncpy) strncpy(text, text + 1, 2);
  CASE(strcat) strcat(text, text + 3);
  CASE(strncat) strncat(text, text, 1);
  CASE(wcscpy) wcscpy(wide + 4, wide);
  return 0;
}
