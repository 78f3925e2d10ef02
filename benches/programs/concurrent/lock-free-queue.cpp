// Two producers and two consumers pass shared messages through atomic_queue's ring.
#include "../cases.h"
#include <atomic_queue/atomic_queue.h>
#include <memory>
#include <semaphore.h>
#include <string>

struct Message {
  uint32_t topic;
  uint32_t priority;
  std::string body;
};

int main(int argc, char **argv) {
  constexpr int BATCH_SIZE = 1000;
  const long batch_count = rounds_from(argc, argv);
  atomic_queue::AtomicQueueB2<std::shared_ptr<const Message>> queue(16 * BATCH_SIZE);
  sem_t free_batches, full_batches;
  REQUIRE(sem_init(&free_batches, 0, 8) == 0 && sem_init(&full_batches, 0, 0) == 0);
  return print_result(in_threads(4, [&](uint64_t seed) {
    const bool is_producer = seed < 2;
    uint64_t total = 0;
    for (long batch = 0; batch < batch_count; batch++) {
      sem_wait(is_producer ? &free_batches : &full_batches);
      for (int index = 0; index < BATCH_SIZE; index++) {
        std::shared_ptr<const Message> message;
        if (is_producer) {
          const uint32_t topic = next_random(&seed) % 50;
          queue.push(
              std::make_shared<Message>(Message{topic, topic % 3, std::string(20 + topic, 'm')}));
        } else {
          message = queue.pop();
          total += uint64_t{message->topic} * message->priority + message->body.find_last_of('m');
        }
      }
      sem_post(is_producer ? &full_batches : &free_batches);
    }
    return total;
  }));
}
