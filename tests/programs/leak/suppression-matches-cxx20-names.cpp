// mode: address hwaddress
// expect: clean
// flags: -std=c++20
// env: LSAN_OPTIONS=detect_leaks=1
// why: suppressions match stock's spelling of constrained templates, packs and lambdas.
#include <concepts>

extern "C" const char *__lsan_default_suppressions() {
  return "leak:^void registry::create_entry<int>(int)$\n"
         "leak:^void registry::create_pack<int, double>(int&&, double&&)$\n"
         "leak:^registry::run()::'lambda'(int)::operator()(int) const$\n"
         "leak:main::$_0::operator()<long>\n";
}
extern "C" const char *__lsan_default_options() { return "print_suppressions=0"; }

#define LEAK(value) \
  int *volatile entry = new int(value); \
  entry = nullptr

namespace registry {
template <std::integral Value> [[gnu::noinline]] void create_entry(Value value) { LEAK(value); }
template <class... Values> [[gnu::noinline]] void create_pack(Values &&...) { LEAK(2); }
inline void run() {
  [](int value) __attribute__((noinline)) { LEAK(value); }(3);
}
}  // namespace registry

int main() {
  for (int index = 0; index < 10; index++) {
    registry::create_entry(index);
    registry::create_pack(1, 2.0);
    registry::run();
    [](auto value) __attribute__((noinline)) { LEAK(value); }(4L);
  }
}
