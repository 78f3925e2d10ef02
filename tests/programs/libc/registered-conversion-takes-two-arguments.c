// mode: address
// expect: clean
// flags: -Wno-format -Wno-format-extra-args
// why: a registered %b takes a pointer and a length, and the length is not the next string.
#include <printf.h>
#include <stdio.h>
#include <string.h>
static int print_bytes(FILE *stream, const struct printf_info *info, const void *const *arguments) {
  const unsigned char *bytes = *(const unsigned char *const *)arguments[0];
  int length = *(const int *)arguments[1];
  for (int index = 0; index < length; index++) fprintf(stream, "%02x", bytes[index]);
  return 2 * length;
}
static int describe_arguments(const struct printf_info *info, size_t count, int *types, int *sizes) {
  if (count > 0) types[0] = PA_POINTER;
  if (count > 1) types[1] = PA_INT;
  return 2;
}
int main(void) {
  char text[32];
  register_printf_specifier('b', print_bytes, describe_arguments);
  snprintf(text, sizeof text, "%b from %s", "\1\2", 2, "peer");
  return strcmp(text, "0102 from peer") != 0;
}
