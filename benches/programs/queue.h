#pragma once
#include <condition_variable>
#include <deque>
#include <mutex>

// A bounded queue for one producer and one consumer.
template <class Item> class Queue {
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<Item> items;

public:
  void push(Item item) {
    std::unique_lock lock(mutex);
    changed.wait(lock, [&] { return items.size() < 256; });
    items.push_back(std::move(item));
    changed.notify_one();
  }

  Item pop() {
    std::unique_lock lock(mutex);
    changed.wait(lock, [&] { return !items.empty(); });
    Item item = std::move(items.front());
    items.pop_front();
    changed.notify_one();
    return item;
  }
};
