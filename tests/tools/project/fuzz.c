// ACTION lies behind a comparison that a fuzzer can only pass with help from the hooks.
#include "bug.h"
#include <stdint.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size >= 11 && memcmp(data, "open sesame", 11) == 0)
    ACTION;
  return 0;
}
