// Linked lists: a cache in order of use, and sorting, splicing and erasing.
#include "bench.h"
#include <list>
#include <unordered_map>

int main(int argc, char **argv) {
  std::list<uint32_t> recent;
  std::unordered_map<uint32_t, std::list<uint32_t>::iterator> places;
  uint64_t seed = 1, total = 0;
  for (long round = rounds_from(argc, argv); round > 0; round--) {
    for (int step = 0; step < 50000; step++) {
      uint32_t key = next_random(&seed) % 30000;
      if (auto found = places.find(key); found != places.end())
        recent.splice(recent.begin(), recent, found->second);
      else
        places[key] = recent.insert(recent.begin(), key);
      if (recent.size() > 20000) {
        places.erase(recent.back());
        recent.pop_back();
      }
    }
    std::list<uint32_t> sorted = recent;
    sorted.sort();
    sorted.remove_if([](uint32_t key) { return key % 3 == 0; });
    for (uint32_t key : sorted)
      total = total * 31 + key;
  }
  return print_result(total);
}
