// One argument brings a use after free, and two a bad cast.
#include "bug.h"
#include <memory>
#include <new>
#include <stdexcept>
#include <string>
#include <thread>

int main(int count, char **) {
  auto text = std::make_shared<std::string>(100, 'x');
  std::thread([text] { text->append("y"); }).join();
  try {
    throw std::logic_error(*text);
  } catch (const std::exception &error) {
    if (count == 3)
      return !static_cast<const std::bad_alloc *>(&error);
  }
  return use_block(count == 2);
}
