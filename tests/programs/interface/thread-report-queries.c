// mode: thread
// expect: all queries agree
// cases: plain range pc external fiber
// why: announced accesses race, and __tsan_on_report can query every part of the report.
#include <pthread.h>
#include <sanitizer/tsan_interface.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void __tsan_testonly_barrier_init(uint64_t *, unsigned), __tsan_testonly_barrier_wait(uint64_t *);
void __tsan_read_range(void *, size_t), __tsan_write_range(void *, size_t);
void __tsan_read_range_pc(void *, size_t, void *), __tsan_write_range_pc(void *, size_t, void *);
void __tsan_ignore_thread_begin(void), __tsan_ignore_thread_end(void);
void *__tsan_get_current_report(void);

static uint64_t barrier;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static long *block, ignored;
static void *tag;
static char kind;
static int agreement_count, report_count;

__attribute__((disable_sanitizer_instrumentation)) void __tsan_on_report(void *report) {
  const char *description, *type, *name;
  int count, stacks, accesses, locations, mutexes, threads, unique, id, size, is_write, flag, parent;
  void *trace[4], *address, *start;
  unsigned long location_size;
  uint64_t number;
  report_count++;
  if (__tsan_get_current_report() != report) return;
  __tsan_get_report_data(report, &description, &count, &stacks, &accesses, &locations, &mutexes, &threads, &unique, trace, 4);
  if (accesses != 2 || locations != 1 || mutexes != 1 || __tsan_get_report_stack(report, stacks, trace, 4)) return;
  __tsan_get_report_mop(report, 1, &id, &address, &size, &is_write, &flag, trace, 4);
  if (id != 1 || address != block || !is_write || !trace[0]) return;
  __tsan_get_report_loc(report, 0, &type, &address, &start, &location_size, &id, &count, &flag, trace, 4);
  if (type[0] != 'h' || start != block || location_size != sizeof *block) return;
  __tsan_get_report_mutex(report, 0, &number, &address, &flag, trace, 4);
  if (address != &mutex) return;
  int has_expected_thread = 0;
  for (int index = 0; index < threads; index++) {
    __tsan_get_report_thread(report, index, &id, &number, &flag, &name, &parent, trace, 4);
    has_expected_thread |= kind == 'f' ? name && name[0] == 'f' : id == 1 && parent == 0;
  }
  agreement_count += has_expected_thread;
}

static void *write_block(void *unused) {
  ignored = 1;
  pthread_mutex_lock(&mutex);
  if (kind == 'r') __tsan_write_range(block, 8);
  else if (kind == 'c') __tsan_write_range_pc(block, 8, write_block);
  else if (kind == 'e') __tsan_external_write(block, 0, tag);
  else *block = 1;
  pthread_mutex_unlock(&mutex);
  __tsan_testonly_barrier_wait(&barrier);
  return unused;
}

int main(int argc, char **argv) {
  kind = !strcmp(argv[1], "pc") ? 'c' : argv[1][0];
  block = malloc(sizeof *block);
  tag = __tsan_external_register_tag("Counter");
  __tsan_external_register_header(tag, "Counter race");
  __tsan_testonly_barrier_init(&barrier, 2);
  pthread_t thread;
  pthread_create(&thread, 0, write_block, 0);
  __tsan_testonly_barrier_wait(&barrier);
  __tsan_ignore_thread_begin();
  *(volatile long *)&ignored = 2;
  __tsan_ignore_thread_end();
  void *main_fiber = __tsan_get_current_fiber();
  if (kind == 'f') {
    void *fiber = __tsan_create_fiber(0);
    __tsan_set_fiber_name(fiber, "fiber");
    __tsan_switch_to_fiber(fiber, 0);
  }
  if (kind == 'r') __tsan_read_range(block, 8);
  else if (kind == 'c') __tsan_read_range_pc(block, 8, main);
  else if (kind == 'e') __tsan_external_read(block, 0, tag);
  else (void)*(volatile long *)block;
  __tsan_switch_to_fiber(main_fiber, 0);
  pthread_join(thread, 0);
  if (report_count == 1 && agreement_count == 1 && !__tsan_get_current_report()) fputs("all queries agree\n", stderr);
}
