// mode: thread
// expect: data race
// flags: -pthread
// cases: by-libc in-callback after-jump after-exception after-cancellation
// why: a free is checked when libc makes it, in a callback from libc, and after a non-local exit from libc.
#include "steps.h"
#include <netdb.h>
#include <setjmp.h>
#include <stdio.h>
#include <unistd.h>

template <class Free> static void race_with_free(int *block, Free free_block) {
  in_turn([=] { *(volatile int *)block = 0; }, free_block);
}

static void race_with_own_free() {
  int *block = (int *)malloc(sizeof(int));
  race_with_free(block, [=] { free(block); });
}

static void read_line(cookie_read_function_t *read_callback) {
  char line[16];
  FILE *stream = fopencookie(nullptr, "r", {read_callback});
  // The optimizer assumes that a direct call of `fgets` cannot throw.
  auto *volatile get_line = fgets;
  get_line(line, sizeof line, stream);
}

int main(int, char **argv) {
  CASE("by-libc") {
    addrinfo *list, hints = {AI_NUMERICHOST};
    assert(!getaddrinfo("127.0.0.1", nullptr, &hints, &list));
    race_with_free(&list->ai_family, [=] { freeaddrinfo(list); });
  }
  CASE("in-callback") {
    int *block = (int *)malloc(sizeof(int));
    FILE *stream = fopencookie(block, "w", {.close = [](void *cookie) { return free(cookie), 0; }});
    race_with_free(block, [=] { fclose(stream); });
  }
  CASE("after-jump") {
    static jmp_buf target;
    if (!setjmp(target))
      read_line([](void *, char *, size_t) -> ssize_t { longjmp(target, 1); });
    race_with_own_free();
  }
  CASE("after-exception") {
    try {
      read_line([](void *, char *, size_t) -> ssize_t { throw 1; });
    } catch (int) {
    }
    race_with_own_free();
  }
  CASE("after-cancellation") {
    pthread_t main_thread = pthread_self();
    join(start([=] {
      struct Cleanup {
        ~Cleanup() { race_with_own_free(); }
      } cleanup;
      pthread_cancel(pthread_self());
      pthread_join(main_thread, nullptr);
    }));
  }
}
