// mode: thread
// expect: clean
// flags: -pthread
// library: -fno-sanitize=all -fsemantic-interposition
// exclusive: only thread mode intercepts this function
// why: libstdc++ 16 makes the acquire load of `atomic::wait` in prebuilt code. The library here has the same entry point.
#include "steps.h"
#ifdef LIBRARY
namespace std::__detail {
struct __wait_args_base {
  unsigned flags;
  int order;
  unsigned long old_value;
  void *wait_state;
  const void *object;
  unsigned char object_size;
};

struct WaitResult {
  unsigned long value, flags;
};

WaitResult __wait_impl(const void *address, __wait_args_base &arguments) {
  unsigned value;
  while ((value = __atomic_load_n((const unsigned *)address, __ATOMIC_ACQUIRE)) == arguments.old_value)
    sched_yield();
  return {value, 1};
}
} // namespace std::__detail

extern "C" void wait_until_set(unsigned *flag) {
  std::__detail::__wait_args_base arguments = {0, __ATOMIC_ACQUIRE, 0, nullptr, flag, sizeof *flag};
  auto result = std::__detail::__wait_impl(flag, arguments);
  assert(result.value == 7 && result.flags == 1);
}
#else
#include <dlfcn.h>

int main() {
  auto wait_until_set = (void (*)(unsigned *))dlsym(dlopen(getenv("TEST_LIBRARY"), RTLD_NOW), "wait_until_set");
  unsigned flag = 0, message = 0;
  pthread_t sender = start([&] { message = 1, __atomic_store_n(&flag, 7, __ATOMIC_RELEASE); });
  wait_until_set(&flag);
  assert(message == 1);
  join(sender);
}
#endif
