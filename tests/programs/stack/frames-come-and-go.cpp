// mode: address hwaddress
// expect: clean
// flags: -std=c++20
// why: deep recursion, guaranteed tail calls, coroutines and exceptions leave no stale poison.
#include <coroutine>
#include <cstring>
static void *volatile seen;
[[gnu::noinline]] static int use(char *bytes, int size) {
  seen = bytes;
  std::memset(bytes, 1, size);
  return bytes[size - 1];
}
static int deep(int left, bool fails) {
  char local[20];
  if (left == 0 && fails) throw left;
  return left ? deep(left - 1, fails) + use(local, sizeof local) : 0;
}
static int spin(int left, int sum) {
  if (left == 0) return sum;
  char local[9];
  sum += use(local, sizeof local);
  [[clang::musttail]] return spin(left - 1, sum);
}
struct Task : std::coroutine_handle<> {
  struct promise_type {
    Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };
};
static Task pause(int &sum) {
  char kept[33];
  sum += use(kept, sizeof kept);
  co_await std::suspend_always{};
  sum += use(kept, sizeof kept);
}
int main() {
  int sum = 0;
  Task task = pause(sum);
  try {
    deep(20000, true);
  } catch (int) {
    sum += deep(20000, false) + spin(1000000, 0);
  }
  task.resume();
  return sum != 1020002;
}
