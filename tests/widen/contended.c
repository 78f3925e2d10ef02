// Threads fight over one word. Each owns a byte that only it writes, and all share two counters: a
// widened atomic that wrote back a stale neighbour, or lost an update, would show in the totals.
#include <assert.h>
#include <pthread.h>
#include <stdint.h>

enum { THREADS = 4, ROUNDS = 200001 };

static struct {
  _Alignas(8) uint8_t own[THREADS];
  uint8_t added, flags;
  uint16_t exchanged;
} word;

// Only a changed field may make a strong compare-exchange fail, and nobody else changes this one.
static void step_own_byte(uint8_t *own, uint8_t value, int round) {
  if (round % 3 == 0) {
    assert(__atomic_compare_exchange_n(own, &value, value + 1, 0, __ATOMIC_RELAXED,
                                       __ATOMIC_RELAXED));
  } else if (round % 3 == 1) {
    assert(__atomic_exchange_n(own, value + 1, __ATOMIC_RELAXED) == value);
  } else {
    assert(*(volatile uint8_t *)own == value);
    *(volatile uint8_t *)own = value + 1;
  }
}

static void *work(void *argument) {
  uintptr_t index = (uintptr_t)argument;
  uint8_t flag = 1 << index;
  for (int round = 0; round < ROUNDS; round++) {
    step_own_byte(&word.own[index], round, round);
    __atomic_fetch_add(&word.added, 1, __ATOMIC_RELAXED);
    assert(!(__atomic_fetch_or(&word.flags, flag, __ATOMIC_RELAXED) & flag));
    assert(__atomic_fetch_and(&word.flags, ~flag, __ATOMIC_RELAXED) & flag);
    uint16_t seen = 0;
    while (!__atomic_compare_exchange_n(&word.exchanged, &seen, seen + 1, 1, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED)) {
    }
  }
  return 0;
}

int main(void) {
  pthread_t threads[THREADS];
  for (uintptr_t index = 0; index < THREADS; index++)
    assert(pthread_create(&threads[index], 0, work, (void *)index) == 0);
  for (int index = 0; index < THREADS; index++) {
    pthread_join(threads[index], 0);
    assert(word.own[index] == (uint8_t)ROUNDS);
  }
  assert(word.added == (uint8_t)(THREADS * ROUNDS));
  assert(word.exchanged == (uint16_t)(THREADS * ROUNDS));
  assert(word.flags == 0);
}
