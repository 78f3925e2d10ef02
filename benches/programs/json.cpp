// Template-heavy C++: builds, prints, parses and copies a document.
#include "bench.h"
#include <nlohmann/json.hpp>

using nlohmann::json;

int main(int argc, char **argv) {
  uint64_t seed = 1, total = 0;
  for (long round = rounds_from(argc, argv); round > 0; round--) {
    json document;
    for (int id = 0; id < 1000; id++)
      document.push_back({{"id", id},
                          {"name", "customer number " + std::to_string(next_random(&seed))},
                          {"place", {{"x", next_random(&seed) / 64.0}, {"known", id % 2 == 0}}},
                          {"orders", {id, id + 1, id + 2, nullptr}}});
    std::string text = document.dump(round % 2);
    json parsed = json::parse(text);
    REQUIRE(parsed == document);
    for (json item : parsed)
      total += item["name"].get<std::string>().size() + item["orders"][1].get<int>();
  }
  return print_result(total);
}
