// Loads the object that the argument names and runs its programs once, without attaching them.
#include "bpf-state.h"
#include <assert.h>
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SKIP_STATUS = 77, RUN_COUNT = 2000 };

static struct bpf_object *object;
static struct state *state;
static atomic_bool is_done;

static int can_load_may_goto(void) {
  const struct bpf_insn instructions[] = {
      {.code = BPF_JMP | 0xe0},
      {.code = BPF_ALU64 | BPF_MOV | BPF_K},
      {.code = BPF_JMP | BPF_EXIT},
  };
  return bpf_prog_load(BPF_PROG_TYPE_SOCKET_FILTER, NULL, "", instructions, 3, NULL) >= 0;
}

static void run_program(const char *name, int run_count) {
  char packet[64] = {0};
  LIBBPF_OPTS(bpf_test_run_opts, options, .data_in = packet, .data_size_in = sizeof packet,
              .repeat = run_count);
  int program = bpf_program__fd(bpf_object__find_program_by_name(object, name));
  assert(!bpf_prog_test_run_opts(program, &options));
}

static void *map_section(const char *name) {
  int map = bpf_map__fd(bpf_object__find_map_by_name(object, name));
  void *address = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, map, 0);
  assert(address != MAP_FAILED);
  return address;
}

// Makes the BPF program's compare-exchange fail. Stores its number of additions in `count`.
static void *add_to_neighbour(void *count) {
  for (; !is_done; ++*(unsigned short *)count)
    __atomic_fetch_add(&state->counters[1], 1, __ATOMIC_RELAXED);
  return NULL;
}

int main(int count, char **arguments) {
  if (!can_load_may_goto()) {
    perror("this kernel does not load a BPF program with may_goto");
    return SKIP_STATUS;
  }
  object = bpf_object__open_file(arguments[1], NULL);
  assert(object && !bpf_object__load(object));
  state = map_section(".data");
  const unsigned long long *failure_count = map_section(".bss");

  run_program("run_operations", 1);
  assert(!memcmp(state->results, (unsigned[]){250, 1, 3, 0, 1, -1, 4, 0x1234}, 32));
  assert(!memcmp(state->bytes, (unsigned char[]){7, 4, 6, 2}, 4));
  assert(state->halves[0] == 0xffcb && state->halves[1] == 0x5678);

  pthread_t thread;
  unsigned short neighbour_count = 0;
  pthread_create(&thread, NULL, add_to_neighbour, &neighbour_count);
  run_program("add_in_loop", RUN_COUNT);
  assert(*failure_count == 0);
  run_program("add_without_budget", 1);
  is_done = 1;
  pthread_join(thread, NULL);
  unsigned add_count = ADDS_PER_RUN * RUN_COUNT + state->late_add_count;
  assert(state->counters[0] == (unsigned short)(add_count - *failure_count));
  assert(state->counters[1] == neighbour_count);
}
