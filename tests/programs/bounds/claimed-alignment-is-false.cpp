// mode: address hwaddress
// expect: heap-buffer-overflow
// expect hwaddress: tag-mismatch
// why: `this` has an `align` attribute, which a cast of a byte pointer makes false.
#include <cstdlib>
struct alignas(16) Header {
  int tag;
  __attribute__((noinline)) int get_tag() const { return tag; }
};
static char *volatile bytes;
int main() {
  bytes = static_cast<char *>(std::calloc(22, 1));
  return reinterpret_cast<Header *>(bytes + 20)->get_tag();
}
