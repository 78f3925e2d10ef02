// mode: thread
// expect: clean
// flags: -pthread -std=c++20
// cases: void-futures ready-at-exit shared-facets named-locale streams futures exceptions locales shared-pointers once waits
// why: the C++ library's synchronisation is understood, also where it is prebuilt.
#include "steps.h"
#include <barrier>
#include <condition_variable>
#include <future>
#include <iostream>
#include <latch>
#include <locale>
#include <semaphore>
#include <shared_mutex>
#include <sstream>
#include <utility>
#include <vector>

template <class Work> static void in_threads(Work work) {
  std::vector<std::thread> threads;
  for (int index = 0; index < 4; index++)
    threads.emplace_back(work, index);
  for (auto &thread : threads)
    thread.join();
}

struct Failure : std::runtime_error {
  std::string detail = std::string(100, 'x');
  Failure() : runtime_error("failed") {}
};

struct Grouping : std::numpunct<char> {
  std::string groups = "\3";
  std::string do_grouping() const override { return groups; }
};

// Each thread uses its own copy, and whichever drops the last destroys what they share.
template <class Make, class Use> static void share(Make make, Use use) {
  std::vector<decltype(make())> copies(4, make());
  in_threads([&](int index) { use(std::exchange(copies[index], {})); });
}

static void run(char **argv) {
  CASE("futures") {
    assert(std::async([] { return std::string(50, 'x'); }).get().size() == 50);
    int written = 0;
    std::promise<void> promise;
    auto future = promise.get_future();
    std::thread([&, promise = std::move(promise)]() mutable {
      written = 1, promise.set_value();
    }).detach();
    future.get();
    assert(written);
  }
  CASE("void-futures") {
    std::promise<void> kept, broken;
    auto first = kept.get_future(), second = broken.get_future();
    kept.set_value();
    in_turn([&] { first.get(); }, [&] { kept = {}; });
    in_turn([&] { broken = {}; }, [&] { second = {}; });
    std::shared_future<void> shared = kept.get_future(), copy = shared;
    const std::shared_future<void> empty;
    kept.set_value(), kept = {};
    in_turn([&] { copy.get(), copy = empty; }, [&] { shared = empty; });
  }
  CASE("ready-at-exit") {
    std::promise<std::string> awaited, abandoned;
    auto future = awaited.get_future();
    std::thread producer([first = std::move(awaited), second = std::move(abandoned)]() mutable {
      first.set_value_at_thread_exit(std::string(50, 'x'));
      second.set_value_at_thread_exit(std::string(50, 'y'));
    });
    assert(future.get().size() == 50);
    producer.join();
  }
  CASE("shared-facets") {
    std::locale first(std::locale(), new Grouping), second(first, new std::collate<char>);
    in_turn([&] { assert(std::use_facet<std::numpunct<char>>(first).grouping() == "\3"), first = {}; },
            [&] { second = {}; });
  }
  CASE("named-locale") {
    std::locale locale(std::locale("C.UTF-8"), new Grouping);
    auto format = [&] {
      std::ostringstream text;
      text.imbue(locale);
      text << std::boolalpha << true << 1234567 << std::endl;
      assert(text.str().size() == 14 && text.narrow('x', ' ') == 'x');
    };
    in_turn(format, format);
  }
  CASE("streams") {
    in_threads([](int index) { std::cout << "thread " << index << ' ' << 1.5 << std::string("!") << std::endl; });
  }
  CASE("exceptions") {
    share([] { return std::make_exception_ptr(Failure()); },
          [](std::exception_ptr error) {
            try {
              std::rethrow_exception(std::move(error));
            } catch (const Failure &failure) {
              assert(failure.detail[7] == 'x' && strlen(failure.what()) == 6);
            }
          });
  }
  CASE("locales") {
    share([] { return std::locale(std::locale(), new Grouping); },
          [](std::locale locale) {
            std::ostringstream text;
            text.imbue(locale);
            text << 1234567;
            assert(text.str().size() == 9);
          });
  }
  CASE("shared-pointers") {
    share([] { return std::make_shared<std::string>(50, 'x'); },
          [](std::shared_ptr<std::string> text) {
            std::weak_ptr<std::string> weak = text;
            assert(weak.lock()->size() == 50);
            text.reset();
          });
  }
  CASE("once") {
    std::once_flag flag;
    int value = 0;
    in_threads([&](int) { std::call_once(flag, [&] { value = 1; }), assert(value); });
  }
#ifndef WITHOUT_WAITS
  CASE("waits") {
    int slots[4], total = 0;
    std::barrier barrier(4);
    std::latch latch(4);
    std::binary_semaphore turn(1);
    std::shared_mutex mutex;
    in_threads([&](int index) {
      slots[index] = index, barrier.arrive_and_wait();
      turn.acquire(), total += slots[3 - index], turn.release();
      latch.arrive_and_wait();
      std::shared_lock lock(mutex);
      assert(total == 6);
    });
  }
#endif
}

int main(int, char **argv) {
  for (int round = 0; round < 50; round++)
    run(argv);
}
