// mode: address hwaddress thread
// expect: clean
// flags: -fno-builtin
// why: a fuzzer learns a program's magic values from these hooks.
#define _GNU_SOURCE
#include <assert.h>
#include <sanitizer/common_interface_defs.h>
#include <string.h>
static const char left[] = "abc", right[] = "abd";
static int calls;
#define HOOK(name, ...)                                                                            \
  void __sanitizer_weak_hook_##name(void *caller, __VA_ARGS__) { calls += a == left && b == right; }
HOOK(memcmp, const void *a, const void *b, size_t size, int result)
HOOK(strcmp, const char *a, const char *b, int result)
HOOK(strncmp, const char *a, const char *b, size_t size, int result)
HOOK(strcasecmp, const char *a, const char *b, int result)
HOOK(strncasecmp, const char *a, const char *b, size_t size, int result)
HOOK(strstr, const char *a, const char *b, char *result)
HOOK(strcasestr, const char *a, const char *b, char *result)
HOOK(memmem, const void *a, size_t size, const void *b, size_t other_size, void *result)
int main(void) {
  assert(memcmp(left, right, 3) && bcmp(left, right, 3) && strcmp(left, right));
  assert(strncmp(left, right, 3) && strcasecmp(left, right) && strncasecmp(left, right, 3));
  assert(!strstr(left, right) && !strcasestr(left, right) && !memmem(left, 3, right, 3));
  assert(calls == 9);
  return 0;
}
