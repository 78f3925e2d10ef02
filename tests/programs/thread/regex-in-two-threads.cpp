// mode: thread
// expect: clean
// flags: -pthread
// exclusive: it is slow to compile, and only thread mode can get it wrong
// why: separate regular expressions share only the caches of `ctype<char>`, which libstdc++ fills without synchronization.
#include "steps.h"
#include <regex>

int main() {
  auto match = [] { assert(std::regex_match("ab1", std::regex("[a-z]+\\d"))); };
  pthread_t threads[] = {start(match), start(match)};
  for (pthread_t thread : threads)
    join(thread);
}
