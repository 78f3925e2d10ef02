// The driver of a file with several cases: the first argument names one.
#pragma once
#include "bench.h"
#include <initializer_list>
#include <thread>
#include <vector>

struct Case {
  const char *name;
  uint64_t (*run)(long rounds);
};

inline int run_case(int argc, char **argv, std::initializer_list<Case> cases) {
  long rounds = rounds_from(argc, argv);
  for (const Case &candidate : cases)
    if (strcmp(candidate.name, argv[1]) == 0)
      return print_result(candidate.run(rounds));
  fprintf(stderr, "no case is named %s\n", argv[1]);
  return 2;
}

// Runs `work(index)` on `count` threads, and adds up the results.
template <class Work> uint64_t in_threads(int count, Work work) {
  std::vector<uint64_t> results(count);
  std::vector<std::thread> threads;
  for (int index = 0; index < count; index++)
    threads.emplace_back([&, index] { results[index] = work(index); });
  uint64_t total = 0;
  for (int index = 0; index < count; index++) {
    threads[index].join();
    total += results[index];
  }
  return total;
}

// Keeps the optimiser from knowing a value, or from dropping what made it.
template <class Value> Value opaque(Value value) {
  asm volatile("" : "+r"(value) : : "memory");
  return value;
}
