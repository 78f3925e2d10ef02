// mode: address hwaddress
// expect: new-delete-type-mismatch
// flags: -std=c++17 -fsized-deallocation
// cases: size alignment
// why: deleting through a base without a virtual destructor passes the wrong size or alignment.
#include <string_view>
struct Base { char bytes[64]; };
struct Longer : Base { long more; };
struct alignas(64) Aligned : Base {};
int main(int, char **argv) {
  Base *volatile object = std::string_view(argv[1]) == "size" ? static_cast<Base *>(new Longer) : new Aligned;
  delete object;
}
