// mode: thread
// expect: data race
// flags: -pthread
// cases: exception locale manipulator
// why: dropping a reference to one object orders nothing for another, and a standard stream's manipulators may race.
#include "steps.h"
#include <exception>
#include <iostream>
#include <locale>

static volatile int value;

struct Writer {
  ~Writer() { value = 2; }
};

struct WritingFacet : std::numpunct<char>, Writer {};

int main(int, char **argv) {
  CASE("exception") {
    auto catch_writer = [] {
      try {
        throw Writer();
      } catch (const Writer &) {
      }
    };
    in_turn([] { value = 1, std::make_exception_ptr(1); }, catch_writer);
  }
  CASE("locale") {
    std::locale first(std::locale(), new std::numpunct<char>), second(std::locale(), new WritingFacet);
    std::locale classic, copy = first;
    in_turn([&] { value = 1, copy = classic; }, [&] { second = classic; });
  }
  CASE("manipulator") {
    in_turn([] { std::cout.width(5); }, [] { std::cout.width(6); });
  }
}
