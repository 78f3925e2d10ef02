// mode: thread
// expect: clean
// flags: -pthread -std=c++17 -D_GLIBCXX_USE_CXX11_ABI=0
// exclusive: nothing in it concerns the other modes
// why: copies of an old string share one text, which the last of them may change or free.
#include "steps.h"
#include <string>

static void (*const changes[])(std::string &) = {
    [](std::string &text) { std::string().swap(text); },
    [](std::string &text) { text += "more"; },
    [](std::string &text) { text = "other"; },
    [](std::string &text) { text = std::string(9, 'z'); },
    [](std::string &text) { text.clear(); },
    [](std::string &text) { text[3] = 'y'; },
    [](std::string &text) { text.replace(1, 2, "ab"); },
    [](std::string &text) { text.reserve(1000); },
};

int main() {
  for (auto first : changes)
    for (auto second : changes) {
      std::string theirs(80, 'x'), mine = theirs;
      in_turn([&] { assert(strlen(theirs.c_str()) == 80), first(theirs); }, [&] { second(mine); });
    }
}
