// Balanced trees, whose rebalancing and iteration are in the prebuilt libstdc++.
#include "bench.h"
#include <map>
#include <set>
#include <string>

int main(int argc, char **argv) {
  std::map<uint32_t, uint64_t> counts;
  uint64_t seed = 1, total = 0;
  for (long round = rounds_from(argc, argv); round > 0; round--) {
    std::set<std::string> names;
    for (int step = 0; step < 20000; step++) {
      counts[next_random(&seed) % 100000] += step;
      counts.erase(next_random(&seed) % 100000);
      if (step % 4 == 0)
        names.insert(std::to_string(next_random(&seed)));
    }
    for (const auto &[key, count] : counts)
      total += key ^ count;
    total += names.begin()->size();
  }
  return print_result(total);
}
