#include <nlohmann/json.hpp>

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  auto document = nlohmann::json::parse(data, data + size, nullptr, false);
  if (!document.is_discarded())
    (void)document.dump();
  return 0;
}
