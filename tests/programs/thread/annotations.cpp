// mode: thread
// expect: clean
// flags: -pthread
// cases: release happens-before benign ignored own-mutex atomics fibers
// why: what a program says of its own synchronisation is believed.
#include "steps.h"
#include <sanitizer/tsan_interface.h>
#include <sanitizer/tsan_interface_atomic.h>
#include <ucontext.h>

extern "C" {
void AnnotateHappensBefore(const char *, int, void *);
void AnnotateHappensAfter(const char *, int, void *);
void AnnotateBenignRaceSized(const char *, int, void *, size_t, const char *);
void AnnotateIgnoreWritesBegin(const char *, int);
void AnnotateIgnoreWritesEnd(const char *, int);
}

static long data;
static void touch() { data++, escape(&data); }

int main(int, char **argv) {
  static int token;
  CASE("release") {
    in_turn([] { touch(), __tsan_release(&token); }, [] { __tsan_acquire(&token), touch(); });
  }
  CASE("happens-before") {
    in_turn([] { touch(), AnnotateHappensBefore("", 0, &token); },
            [] { AnnotateHappensAfter("", 0, &token), touch(); });
  }
  CASE("benign") {
    AnnotateBenignRaceSized("", 0, &data, sizeof data, "a statistic"), in_turn(touch, touch);
  }
  CASE("ignored") {
    in_turn([] { AnnotateIgnoreWritesBegin("", 0), touch(), AnnotateIgnoreWritesEnd("", 0); },
            touch);
  }
  CASE("own-mutex") {
    auto section = [] {
      __tsan_mutex_pre_lock(&token, 0), token = 1, __tsan_mutex_post_lock(&token, 0, 0);
      touch();
      __tsan_mutex_pre_unlock(&token, 0), token = 0, __tsan_mutex_post_unlock(&token, 0);
    };
    __tsan_mutex_create(&token, __tsan_mutex_not_static);
    in_turn(section, section);
    __tsan_mutex_destroy(&token, __tsan_mutex_not_static);
  }
  CASE("atomics") {
    static __tsan_atomic128 wide = 6;
    in_turn([] { touch(), __tsan_atomic128_fetch_nand(&wide, 3, __tsan_memory_order_release); },
            [] {
              __tsan_atomic128 seen = 0;
              assert(!__tsan_atomic128_compare_exchange_strong(
                  &wide, &seen, 1, __tsan_memory_order_seq_cst, __tsan_memory_order_acquire));
              assert(seen == ~2), touch();
            });
  }
  CASE("fibers") {
    // The fiber starts on one thread and goes on on another, holding a mutex throughout.
    static ucontext_t fiber_context, host_context;
    static void *fiber = __tsan_create_fiber(0), *host;
    static char stack[1 << 16];
    static pthread_mutex_t mutex;
    static auto yield = [] {
      __tsan_switch_to_fiber(host, 0), swapcontext(&fiber_context, &host_context);
    };
    auto resume = [] {
      __tsan_acquire(&token), host = __tsan_get_current_fiber();
      __tsan_switch_to_fiber(fiber, 0), swapcontext(&host_context, &fiber_context),
          __tsan_release(&token);
    };
    getcontext(&fiber_context);
    fiber_context.uc_stack = {stack, 0, sizeof stack};
    makecontext(
        &fiber_context,
        [] {
          pthread_mutex_lock(&mutex), touch(), yield(), touch(), pthread_mutex_unlock(&mutex),
              yield();
        },
        0);
    in_turn(resume, resume);
    __tsan_destroy_fiber(fiber);
    assert(data == 2);
  }
}
