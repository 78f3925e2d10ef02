// mode: address hwaddress thread
// expect: in shapes::Square<int>::side() const
// expect thread: #0 shapes::Square<int>::side() const
// check: names-and-source.cpp:15:
// check: #1
// check: main
// check: names-and-source.cpp:23:
// check: names-and-source.cpp:15 | return length;
// check: SUMMARY:
// why: An inlined C++ function is a frame with its full name, and its line is quoted.
namespace shapes {
template <typename Number> struct Square {
  volatile Number length;
  __attribute__((always_inline)) Number side() const {
    return length;
  }
};
} // namespace shapes

int main() {
  auto *volatile square = new shapes::Square<int>{3};
  delete square;
  return square->side();
}
