// mode: thread
// expect: WARNING: ThreadSanitizer: data race
// check: Previous write of size
// check: second_caller
// check: Location is heap block
// check: make_text
// check: created by main thread at
// check: launch
// cases: string called-back
// why: Past stacks go on above prebuilt code that has no frame pointers, from the innermost of the
// program's functions, and an earlier call's frames do not stand in for a later one's.
#include "steps.h"
#include <string>
#include <thread>

#define APART __attribute__((noinline))

APART static void make_text(std::string &text) {
  text.reserve(100);
  escape(&text);
}

static int compare(const void *key, const void *) {
  (*(std::string *)key)[0] = 'x';
  return 0;
}

// Through a pointer, since the header has an inline form.
static auto *volatile search = bsearch;

static inline __attribute__((always_inline)) void change(std::string &text, bool is_string) {
  if (is_string)
    text.append("some more of the text");
  else
    search(&text, &text, 1, 1, compare);
  escape(&text);
}

APART static void first_caller(std::string &text, bool is_string) { change(text, is_string); }
APART static void second_caller(std::string &text, bool is_string) { change(text, is_string); }

APART static std::thread launch(std::string &text, bool is_string) {
  return std::thread([&text, is_string] {
    std::string other;
    other.reserve(100);
    first_caller(other, is_string);
    second_caller(text, is_string);
    reach(1);
  });
}

int main(int, char **argv) {
  std::string text;
  make_text(text);
  char *bytes = text.data();
  std::thread thread = launch(text, !strcmp(argv[1], "string"));
  await(1);
  *bytes = 'y';
  escape(bytes);
  thread.join();
}
