// A recursive search on Eigen's work-stealing pool: counts the paths in a shared graph.
#define EIGEN_USE_THREADS
#include "../bench.h"
#include <atomic>
#include <eigen3/unsupported/Eigen/CXX11/ThreadPool>
#include <semaphore>
#include <vector>

namespace {

struct Search {
  std::vector<std::vector<uint32_t>> neighbours{20000};
  std::atomic<uint64_t> total{0}, pending_count{0};
  std::binary_semaphore finished{0};
  Eigen::ThreadPool pool{4, false};

  uint64_t sum_paths(uint32_t node, int depth) const {
    uint64_t sum = node;
    if (depth > 0)
      for (uint32_t next : neighbours[node])
        sum += sum_paths(next, depth - 1);
    return sum;
  }

  void schedule_visit(std::vector<uint32_t> path) {
    pending_count.fetch_add(1, std::memory_order_relaxed);
    pool.Schedule([this, path = std::move(path)] {
      if (path.size() == 7)
        total.fetch_add(sum_paths(path.back(), 3), std::memory_order_relaxed);
      else
        for (uint32_t next : neighbours[path.back()]) {
          std::vector<uint32_t> longer = path;
          longer.push_back(next);
          schedule_visit(std::move(longer));
        }
      if (pending_count.fetch_sub(1, std::memory_order_acq_rel) == 1)
        finished.release();
    });
  }
};

} // namespace

int main(int argc, char **argv) {
  Search search;
  uint64_t seed = 1;
  for (auto &edges : search.neighbours)
    while (edges.size() < 4)
      edges.push_back(next_random(&seed) % search.neighbours.size());
  for (uint32_t start = rounds_from(argc, argv); start > 0; start--) {
    search.schedule_visit({start});
    search.finished.acquire();
  }
  return print_result(search.total);
}
