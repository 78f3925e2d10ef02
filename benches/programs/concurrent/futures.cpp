// Batches of small tasks on an Asio thread pool, with results through futures.
#include "../bench.h"
#include <algorithm>
#include <asio.hpp>
#include <future>
#include <vector>

static std::vector<uint32_t> sort_sample(uint64_t seed) {
  std::vector<uint32_t> values(48);
  for (uint32_t &value : values)
    value = next_random(&seed) % 1000;
  std::sort(values.begin(), values.end());
  return values;
}

int main(int argc, char **argv) {
  asio::thread_pool pool(4);
  uint64_t total = 0;
  for (long round = rounds_from(argc, argv); round > 0; round--) {
    std::vector<std::future<std::vector<uint32_t>>> results;
    for (uint64_t seed = round * 500; results.size() < 500; seed++)
      results.push_back(asio::post(pool, asio::use_future([seed] { return sort_sample(seed); })));
    for (auto &result : results)
      total += result.get()[24];
  }
  return print_result(total);
}
