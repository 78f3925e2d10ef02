// mode: address
// expect: heap-use-after-free
// check: 0 bytes inside of
// check: freed by thread
// check: in free_victim
// check: previously allocated by thread
// check: in allocate_victim
// flags: -pthread
// cases: small large aligned scattered threads fork mapping-limit
// separate: the race shadow of quarantined blocks stays resident
// why: 200 MB of quarantined blocks take far less memory, and the oldest is still reported with both stacks.
#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREAD_COUNT = 8, MAX_MAPPING_COUNT = 100000 };
static size_t block_size = 2000, survivor_interval = -1;
static char *volatile victim;

__attribute__((noinline)) static void allocate_victim(size_t alignment) {
  victim = aligned_alloc(alignment, block_size / alignment * alignment);
}

__attribute__((noinline)) static void free_victim(void) {
  free(victim);
  __asm__ volatile("");
}

// Allocates and frees `megabytes`, and verifies that the surviving blocks keep their contents.
static void *churn(void *megabytes) {
  char *survivors[1000];
  size_t survivor_count = 0;
  for (size_t index = 1; index < ((size_t)megabytes << 20) / block_size; index++) {
    char *volatile block = malloc(block_size);
    memset(block, 7, block_size);
    if (index % survivor_interval == 0)
      survivors[survivor_count++] = block;
    else
      free(block);
  }
  while (survivor_count--) assert(survivors[survivor_count][0] == 7 && survivors[survivor_count][block_size - 1] == 7);
  return NULL;
}

// Leaves the process 8 mappings, unless its limit is very high.
static void exhaust_mappings(void) {
  char *region = mmap(NULL, MAX_MAPPING_COUNT * 4096L, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  long page_index = 1;
  while (page_index < MAX_MAPPING_COUNT && mprotect(region + page_index * 4096, 4096, PROT_READ) == 0) page_index += 2;
  munmap(region + 4096, 9 * 4096);
  churn((void *)200);
  munmap(region, MAX_MAPPING_COUNT * 4096L);
}

int main(int argc, char **argv) {
  const char *name = argv[1];
  if (!strcmp(name, "large")) block_size = 3 << 20;
  if (!strcmp(name, "scattered")) survivor_interval = 200;
  churn((void *)10);
  allocate_victim(!strcmp(name, "aligned") ? 512 : 16);
  free_victim();
  if (!strcmp(name, "threads")) {
    pthread_t threads[THREAD_COUNT];
    for (int index = 0; index < THREAD_COUNT; index++) pthread_create(&threads[index], NULL, churn, (void *)(200L / THREAD_COUNT));
    for (int index = 0; index < THREAD_COUNT; index++) pthread_join(threads[index], NULL);
  } else if (!strcmp(name, "mapping-limit")) {
    exhaust_mappings();
  } else {
    int status;
    if (!strcmp(name, "fork") && fork() != 0 && wait(&status)) _exit(WEXITSTATUS(status));
    churn((void *)200);
  }
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  assert(usage.ru_maxrss < 120 << 10);
  return *victim;
}
