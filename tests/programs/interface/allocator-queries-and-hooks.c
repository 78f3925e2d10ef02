// mode: address hwaddress thread
// expect: clean
// why: the allocator answers questions about a block, and tells hooks of each one.
#include <sanitizer/allocator_interface.h>
#include <stdlib.h>
static volatile size_t made, freed, seen_by_name;
void __sanitizer_malloc_hook(const volatile void *block, size_t size) { seen_by_name = size; }
static void on_malloc(const volatile void *block, size_t size) { made += size; }
static void on_free(const volatile void *block) { freed += __sanitizer_get_allocated_size(block); }
int main(void) {
  if (!__sanitizer_install_malloc_and_free_hooks(on_malloc, on_free)) return 1;
  size_t before = __sanitizer_get_current_allocated_bytes();
  char *volatile block = malloc(123);
  if (__sanitizer_get_current_allocated_bytes() != before + 123 || __sanitizer_get_heap_size() < 123) return 2;
  if (!__sanitizer_get_ownership(block) || __sanitizer_get_ownership(block + 1)) return 3;
  if (__sanitizer_get_allocated_begin(block + 100) != block) return 4;
  free(block);
  __sanitizer_purge_allocator();
  return __sanitizer_get_ownership(block) || made != 123 || freed != 123 || seen_by_name != 123;
}
