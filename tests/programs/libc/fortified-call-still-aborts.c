// mode: address thread
// expect: buffer overflow detected
// flags: -w
// cases: sprintf fgets
// why: an overflow inside an object is invisible to the runtime, so libc's own check must hold.
#include <stdio.h>
#include <string.h>
int __sprintf_chk();
char *__fgets_chk();
int main(int count, char **arguments) {
  char fields[16];
  const size_t first_field = 3;
  if (!strcmp(arguments[1], "sprintf")) __sprintf_chk(fields, 1, first_field, "%d", 122 + count);
  else __fgets_chk(fields, first_field, 16, fmemopen("ab\n", 3, "r"));
  return 0;
}
