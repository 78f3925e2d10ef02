// mode: address hwaddress thread
// expect: clean
// why: The symbol functions give functions, lines, globals and modules, and respect a small buffer.
#include <assert.h>
#include <sanitizer/common_interface_defs.h>
#include <string.h>

int counters[4];

__attribute__((noinline)) static void *here(void) { return __builtin_return_address(0); }

__attribute__((always_inline)) static inline void *inlined(void) { return here(); }

int main(int count, char **arguments) {
  char text[4096];
  void *pc = inlined();
  __sanitizer_symbolize_pc(pc, "%f:%l", text, sizeof text);
  assert(memcmp(text, "inlined:12\0main:16\0", 20) == 0);
  __sanitizer_symbolize_pc(pc, "%f", text, 4);
  assert(strcmp(text, "inl") == 0);

  __sanitizer_symbolize_global(&counters[2], "[%g]", text, sizeof text);
  assert(strcmp(text, "[counters]") == 0);

  void *offset;
  assert(__sanitizer_get_module_and_offset_for_pc(pc, text, sizeof text, &offset));
  assert(strcmp(strrchr(text, '/'), strrchr(arguments[0], '/')) == 0 && offset <= pc);
  assert(!__sanitizer_get_module_and_offset_for_pc((void *)16, text, sizeof text, &offset));
}
