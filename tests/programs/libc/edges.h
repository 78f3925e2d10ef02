// Runs one case twice. Its buffers first fit exactly, which must pass in silence, and are then one
// byte short, which must be reported. Thread mode knows no bounds, and gets only the first run.
#define _GNU_SOURCE
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

static void run(const char *wanted);

static size_t shortfall;
static int runs;
static void *volatile blocks[32];
static int block_count;

#define CASE(name) if (!strcmp(wanted, #name) && ++runs)

// A buffer for `size` bytes.
static void *room(size_t size) { return blocks[block_count++] = calloc(size - shortfall, 1); }
static void *copy(const void *data, size_t size) {
  return memcpy(room(size), data, size - shortfall);
}

#define ROOM(type) ((type *)room(sizeof(type)))
#define WIDE_ROOM(count) ((wchar_t *)room((count) * sizeof(wchar_t)))
#define TEXT(literal) ((__typeof__(&*literal))copy(literal, sizeof literal))
#define UNTERMINATED(literal) \
  ((__typeof__(&*literal))copy(literal, sizeof literal - sizeof *literal))

int main(int count, char **arguments) {
  run(arguments[1]);
  assert(runs == 1);
#if !__has_feature(thread_sanitizer) || __has_feature(address_sanitizer)
  fputs("the exact fit passed\n", stderr);
  shortfall = 1;
  run(arguments[1]);
#endif
  return 0;
}
