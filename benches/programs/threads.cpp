// The ways in which threads share data.
#include "cases.h"
#include "queue.h"
#include <algorithm>
#include <atomic>
#include <barrier>
#include <memory>
#include <numeric>
#include <unordered_map>

constexpr int THREADS = 4;

// A table in shards, each with its lock.
static uint64_t locks(long rounds) {
  struct Shard {
    std::mutex mutex;
    std::unordered_map<uint32_t, uint64_t> counts;
  };
  std::vector<Shard> shards(64);
  in_threads(THREADS, [&](uint64_t seed) {
    for (long step = 0; step < rounds * 1000; step++) {
      uint32_t key = next_random(&seed) % 8192;
      std::lock_guard lock(shards[key % 64].mutex);
      shards[key % 64].counts[key] += step;
    }
    return 0;
  });
  return shards[7].counts[7];
}

// Statistics counters and reference counts.
static uint64_t atomics(long rounds) {
  std::vector<std::atomic<uint64_t>> counters(1024);
  std::vector<std::shared_ptr<int>> values;
  for (int value = 0; value < 256; value++)
    values.push_back(std::make_shared<int>(value));
  std::atomic<bool> stop{false};
  in_threads(THREADS, [&](uint64_t seed) {
    for (long step = 0; step < rounds * 1000 && !stop.load(std::memory_order_acquire); step++) {
      std::shared_ptr<int> value = values[next_random(&seed) % 256];
      counters[next_random(&seed) % 1024].fetch_add(*value, std::memory_order_relaxed);
    }
    return 0;
  });
  return counters[7];
}

// Searches and scans of one table that nobody writes.
static uint64_t read_shared(long rounds) {
  std::vector<uint32_t> table(1 << 18);
  uint64_t seed = 1, key = 0;
  for (uint32_t &entry : table)
    entry = key += 1 + next_random(&seed) % 16;
  return in_threads(THREADS, [&](uint64_t seed) {
    uint64_t total = 0;
    for (long step = 0; step < rounds * 1000; step++) {
      auto found = std::lower_bound(table.begin(), table.end() - 64, next_random(&seed) % key);
      total = std::accumulate(found, found + 64, total);
    }
    return total;
  });
}

// A producer fills buffers, and a consumer sums and frees them.
static uint64_t pipeline(long rounds) {
  Queue<std::vector<uint32_t>> queue;
  return in_threads(2, [&](int is_consumer) {
    uint64_t seed = 1, total = 0;
    for (long step = 0; step < rounds * 1000; step++) {
      std::vector<uint32_t> buffer = is_consumer ? queue.pop() : std::vector<uint32_t>(128);
      for (uint32_t &entry : buffer)
        is_consumer ? total += entry : entry = next_random(&seed);
      if (!is_consumer)
        queue.push(std::move(buffer));
    }
    return total;
  });
}

// Each thread smooths its band of a grid, with a barrier between steps.
static uint64_t stencil(long rounds) {
  constexpr int SIDE = 514, BAND = (SIDE - 2) / THREADS;
  std::vector<double> grids[2] = {std::vector<double>(SIDE * SIDE, 1),
                                  std::vector<double>(SIDE * SIDE, 9)};
  std::barrier step_done(THREADS);
  in_threads(THREADS, [&](int band) {
    for (long step = 0; step < rounds; step++) {
      const double *from = grids[step % 2].data();
      double *to = grids[1 - step % 2].data();
      for (int row = 1 + band * BAND; row <= (band + 1) * BAND; row++)
        for (int at = row * SIDE + 1; at < (row + 1) * SIDE - 1; at++)
          to[at] = (from[at - 1] + from[at + 1] + from[at - SIDE] + from[at + SIDE]) / 4;
      step_done.arrive_and_wait();
    }
    return 0;
  });
  return std::accumulate(grids[0].begin(), grids[0].end(), 0.0);
}

int main(int argc, char **argv) {
  return run_case(argc, argv,
                  {{"locks", locks},
                   {"atomics", atomics},
                   {"read-shared", read_shared},
                   {"pipeline", pipeline},
                   {"stencil", stencil}});
}
