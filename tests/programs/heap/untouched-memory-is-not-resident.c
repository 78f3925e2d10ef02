// mode: address hwaddress thread
// expect: clean
// cases: large-buffers medium-buffers calloc repeated-calloc reused-buffers
// why: 400 MB of blocks, of which the program touches one page in 16 or fewer, cost little more than their shadow.
#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum { TOTAL_SIZE = 400 << 20 };
static char *volatile blocks[TOTAL_SIZE >> 16];

// Checks that the blocks are zero where the previous round wrote to them.
static void use_sparsely(size_t size, int round_count) {
  for (int round = 0; round < round_count; round++) {
    for (size_t index = 0; index < TOTAL_SIZE / size; index++) {
      char *block = blocks[index] = calloc(size, 1);
      for (size_t offset = 5000; offset < size; offset += 1 << 20) assert(block[offset]++ == 0);
    }
    for (size_t index = 0; index < TOTAL_SIZE / size; index++) free(blocks[index]);
  }
}

static void use_first_pages(size_t size) {
  for (size_t index = 0; index < TOTAL_SIZE / size; index++) memset(blocks[index] = malloc(size), 1, 1000);
}

int main(int argc, char **argv) {
  if (!strcmp(argv[1], "large-buffers")) use_first_pages(1 << 20);
  if (!strcmp(argv[1], "medium-buffers")) use_first_pages(100 << 10);
  if (!strcmp(argv[1], "calloc")) use_sparsely(TOTAL_SIZE, 1);
  if (!strcmp(argv[1], "repeated-calloc")) use_sparsely(TOTAL_SIZE, 3);
  if (!strcmp(argv[1], "reused-buffers")) use_sparsely(4 << 20, 3);
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  assert(usage.ru_maxrss < (strstr(argv[1], "calloc") || strstr(argv[1], "large") ? 40 : 200) << 10);
}
