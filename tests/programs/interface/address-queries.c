// mode: address
// expect: clean
// flags: -fno-inline
// why: the functions that describe addresses, containers and the fake stack give exact results.
#include <assert.h>
#include <sanitizer/allocator_interface.h>
#include <sanitizer/asan_interface.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

void __asan_poison_intra_object_redzone(void *, size_t);
void __asan_unpoison_intra_object_redzone(void *, size_t);
void __asan_poison_cxx_array_cookie(void *);
size_t __asan_load_cxx_array_cookie(void *);
void __sanitizer_copy_contiguous_container_annotations(const void *, const void *, const void *, const void *);
void __asan_suppress_fake_stack(void);
void __asan_unsuppress_fake_stack(void);

char table[24];
static void *volatile escaped;

static void check_heap_queries(void) {
  char *block = escaped = malloc(40), name[16];
  void *start, *allocated[2], *updated[2], *freed[2];
  size_t size;
  int thread = -1;
  assert(!strcmp(__asan_locate_address(block + 3, name, sizeof name, &start, &size), "heap"));
  assert(start == block && size == 40 && __sanitizer_get_allocated_size_fast(block) == 40);
  assert(!strcmp(__asan_locate_address(table + 3, name, sizeof name, &start, &size), "global"));
  assert(!strcmp(name, "table") && start == table && size == sizeof table);
  assert(__asan_get_alloc_stack(block, allocated, 2, &thread) == 2 && thread == 0);
  assert(__asan_update_allocation_context(block) == 1);
  assert(__asan_get_alloc_stack(block, updated, 2, &thread) == 2 && updated[0] != allocated[0]);
  assert(__asan_get_free_stack(block, freed, 2, &thread) == 0);
  *(size_t *)block = 5;
  __asan_poison_cxx_array_cookie(block);
  assert(__asan_address_is_poisoned(block) && __asan_load_cxx_array_cookie(block) == 5);
  free(block);
  assert(__asan_get_free_stack(escaped, freed, 2, &thread) == 2);
  assert(__asan_load_cxx_array_cookie(escaped) == 0);
  assert(__sanitizer_get_estimated_allocated_size(40) == 40);
  escaped = malloc(4 << 20);
  assert(__sanitizer_get_free_bytes() + (4 << 20) <= __sanitizer_get_heap_size());
  free(escaped);
  __sanitizer_purge_allocator();
  assert(__sanitizer_get_unmapped_bytes() >= 4 << 20);
}

__attribute__((no_sanitize("address"))) static int load_cell(void *address) {
  size_t scale, offset;
  __asan_get_shadow_mapping(&scale, &offset);
  return *(unsigned char *)(((uintptr_t)address >> scale) + offset);
}

static void check_annotations(void) {
  char *first = malloc(64), *second = malloc(64), *end = first + 64;
  int addressable_cell = load_cell(first + 8);
  __asan_poison_intra_object_redzone(first + 8, 8);
  assert(__asan_region_is_poisoned(first, 64) == first + 8 && load_cell(first + 8) != addressable_cell);
  __asan_unpoison_intra_object_redzone(first + 8, 8);
  assert(!__asan_region_is_poisoned(first, 64));

  __sanitizer_annotate_contiguous_container(first, end, end, first + 21);
  assert(__sanitizer_verify_contiguous_container(first, first + 21, end));
  assert(__sanitizer_contiguous_container_find_bad_address(first, first + 30, end) == first + 21);
  __sanitizer_copy_contiguous_container_annotations(first, end, second, second + 64);
  assert(__asan_region_is_poisoned(second, 64) == second + 21);

  __sanitizer_annotate_double_ended_contiguous_container(first, end, first, first + 21, first + 16, first + 40);
  assert(__sanitizer_verify_double_ended_contiguous_container(first, first + 16, first + 40, end));
  assert(__sanitizer_double_ended_contiguous_container_find_bad_address(first, first + 8, first + 40, end) == first + 8);
  free(first), free(second);
}

static int has_fake_frame(void) {
  char local[32];
  void *start, *end;
  escaped = local;
  void *fake_stack = __asan_get_current_fake_stack();
  if (!fake_stack || !__asan_addr_is_in_fake_stack(fake_stack, local, &start, &end)) return 0;
  assert(start <= escaped && escaped < end);
  return 1;
}

int main(void) {
  check_heap_queries();
  check_annotations();
  assert(has_fake_frame());
  __asan_suppress_fake_stack();
  assert(!has_fake_frame());
  __asan_unsuppress_fake_stack();
  assert(has_fake_frame());
  assert(__sanitizer_acquire_crash_state() == 1 && __sanitizer_acquire_crash_state() == 0);
}
