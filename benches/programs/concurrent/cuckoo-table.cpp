// Four threads look up, update and insert keys in libcuckoo's concurrent hash table.
#include "../cases.h"
#include <libcuckoo/cuckoohash_map.hh>

int main(int argc, char **argv) {
  const long operation_count = rounds_from(argc, argv) * 1000;
  libcuckoo::cuckoohash_map<uint64_t, uint64_t> table(1 << 17);
  in_threads(4, [&](uint64_t seed) {
    for (long step = 0; step < operation_count; step++) {
      const uint64_t key = next_random(&seed) % 50000 * 0x9e3779b97f4a7c15;
      if (step % 4 == 0)
        table.upsert(key, [](uint64_t &count) { count++; }, 1);
      else
        opaque(table.contains(key));
    }
    return 0;
  });
  uint64_t total = 0;
  for (const auto &[key, count] : table.lock_table())
    total += key * count;
  return print_result(total);
}
