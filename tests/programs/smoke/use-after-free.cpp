// mode: address hwaddress thread
// expect: heap-use-after-free
// expect hwaddress: tag-mismatch
// check: use-after-free.cpp:17
// flags: -pthread
// why: A short test of the plugin, the C++ library and symbolization for any version of clang.
#include <numeric>
#include <thread>
#include <vector>

int main(int argument_count, char **) {
  std::vector<int> values(100);
  std::thread([&] { std::iota(values.begin(), values.end(), argument_count); }).join();
  int *volatile first = values.data();
  values.resize(std::accumulate(values.begin(), values.end(), 0));
  // `resize` has freed the old buffer.
  return *first;
}
