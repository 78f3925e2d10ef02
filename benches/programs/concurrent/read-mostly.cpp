// Threads look settings up in JSON snapshots, which they share through a reader-writer lock and
// shared pointers. One lookup in a thousand replaces a snapshot.
#include "../cases.h"
#include <map>
#include <mutex>
#include <nlohmann/json.hpp>
#include <shared_mutex>

using Snapshot = std::shared_ptr<const nlohmann::json>;

static Snapshot create_snapshot(uint32_t service) {
  nlohmann::json settings;
  for (uint32_t index = 0; index < 16; index++)
    settings["limit " + std::to_string(index)] = {{"value", service * index}, {"unit", "requests"}};
  return std::make_shared<nlohmann::json>(std::move(settings));
}

int main(int argc, char **argv) {
  const long lookup_count = rounds_from(argc, argv) * 1000;
  std::shared_mutex mutex;
  std::map<std::string, Snapshot> services;
  for (uint32_t service = 0; service < 500; service++)
    services["service " + std::to_string(service)] = create_snapshot(service);
  return print_result(in_threads(4, [&](uint64_t seed) {
    uint64_t total = 0;
    for (long step = 0; step < lookup_count; step++) {
      const uint32_t service = next_random(&seed) % 500;
      const std::string name = "service " + std::to_string(service);
      Snapshot snapshot;
      if (step % 1000 == 0) {
        snapshot = create_snapshot(service);
        const std::unique_lock lock(mutex);
        services.at(name) = snapshot;
      } else {
        const std::shared_lock lock(mutex);
        snapshot = services.at(name);
      }
      total += snapshot->at("limit " + std::to_string(step % 16)).at("value").get<uint64_t>();
    }
    return total;
  }));
}
