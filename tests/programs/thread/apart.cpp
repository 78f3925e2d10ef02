// mode: thread
// expect: clean
// flags: -pthread
// cases: bytes strided-read strided-write column halves conditional early-exit same-vtable constant
// why: a check covers the bytes that the program touches, and not its neighbours'.
#include "steps.h"

static int numbers[1024], sums[1024];
static volatile int count = 512;

struct Base {
  virtual void run() {}
  virtual ~Base() { escape(this); }
};

template <class Work> static void beside(int index, Work work) {
  in_turn([=] { numbers[index] = 1, escape(numbers); },
          [=] { work((int)count), escape(sums), escape(numbers); });
}

int main(int, char **argv) {
  CASE("bytes") {
    alignas(8) static volatile char bytes[8];
    auto every_other = [](int first) {
      for (int round = 0; round < 20000; round++)
        bytes[round % 4 * 2 + first] = round;
    };
    pthread_t thread = start([=] { every_other(0); });
    every_other(1), join(thread);
  }
  CASE("strided-read") {
    beside(301, [](int end) {
      for (int at = 0; at < end; at++)
        sums[at] = numbers[2 * at];
    });
  }
  CASE("strided-write") {
    beside(302, [](int end) {
      for (int at = 0; at < end / 2; at++)
        numbers[3 * at] = numbers[3 * at + 1] = at;
    });
  }
  CASE("column") {
    beside(513, [](int end) {
      for (long row = 0, stride = end / 16; row < 32; row++)
        numbers[row * stride] = row;
    });
  }
  CASE("halves") {
    beside(511, [](int end) {
      for (int at = 0; at < end - 1; at++)
        numbers[at] += at;
    });
    beside(511, [](int end) {
      for (int at = 1023; at >= end; at--)
        numbers[at] += at;
    });
  }
  CASE("conditional") {
    beside(100, [](int end) {
      for (int at = 0; at < end; at++)
        if (at != end - 412)
          numbers[at] = at;
    });
  }
  CASE("early-exit") {
    sums[99] = 1;
    beside(100, [](int end) {
      for (int at = 0; at < end && !sums[at]; at++)
        numbers[at] = at;
    });
  }
  CASE("same-vtable") {
    Base *volatile object = new Base;
    in_turn([&] { object->run(); }, [&] { object->~Base(); });
    operator delete(object);
  }
  CASE("constant") {
    static const char *volatile text = "shared";
    auto read = [] { assert(strlen(text) == 6); };
    in_turn(read, read);
  }
}
