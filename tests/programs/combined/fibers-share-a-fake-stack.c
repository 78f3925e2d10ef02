// mode: address-thread
// expect: ERROR: AddressSanitizer: stack-use-after-return
// env: TSAN_OPTIONS=halt_on_error=1
// why: Unordered fibers reuse each other's frames without a race, and a late use is still found.
#include <sanitizer/common_interface_defs.h>
#include <sanitizer/tsan_interface.h>
#include <stdatomic.h>
#include <ucontext.h>

static ucontext_t main_context, fiber_context;
static char fiber_stack[1 << 18];
static void *main_fiber;
static int *_Atomic escaped;

__attribute__((noinline)) static void write_local(void) {
  int local;
  atomic_store_explicit(&escaped, &local, memory_order_relaxed);
  *(volatile int *)atomic_load_explicit(&escaped, memory_order_relaxed) = 1;
}

static void write_every_frame(void) {
  for (int index = 0; index < 50000; index++)
    write_local();
}

static void run_fiber(void) {
  const void *bottom;
  size_t size;
  __sanitizer_finish_switch_fiber(NULL, &bottom, &size);
  write_every_frame();
  __sanitizer_start_switch_fiber(NULL, bottom, size);
  __tsan_switch_to_fiber(main_fiber, __tsan_switch_to_fiber_no_sync);
  setcontext(&main_context);
}

int main(void) {
  getcontext(&fiber_context);
  fiber_context.uc_stack = (stack_t){.ss_sp = fiber_stack, .ss_size = sizeof fiber_stack};
  makecontext(&fiber_context, run_fiber, 0);
  main_fiber = __tsan_get_current_fiber();
  void *fiber = __tsan_create_fiber(0), *saved;
  write_every_frame();
  __sanitizer_start_switch_fiber(&saved, fiber_stack, sizeof fiber_stack);
  __tsan_switch_to_fiber(fiber, __tsan_switch_to_fiber_no_sync);
  swapcontext(&main_context, &fiber_context);
  __sanitizer_finish_switch_fiber(NULL, NULL, NULL);
  write_every_frame();
  return *atomic_load_explicit(&escaped, memory_order_relaxed);
}
