// Fixes the order of two threads in time, without ordering them in the memory model.
#pragma once
#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

static int current_step __attribute__((aligned(64)));

static inline void reach(int step) { __atomic_store_n(&current_step, step, __ATOMIC_RELAXED); }

static inline void await(int step) {
  while (__atomic_load_n(&current_step, __ATOMIC_RELAXED) < step)
    sched_yield();
}

// Makes the compiler perform every access to what this points at.
static inline void escape(const volatile void *object) {
  asm volatile("" ::"r"(object) : "memory");
}

#define CASE(name) if (!strcmp(argv[1], name))

#ifdef __cplusplus
template <class Work> static pthread_t start(Work work) {
  auto run = [](void *boxed) -> void * {
    Work *work = static_cast<Work *>(boxed);
    (*work)();
    delete work;
    return nullptr;
  };
  pthread_t thread;
  assert(!pthread_create(&thread, nullptr, run, new Work(work)));
  return thread;
}

static inline void join(pthread_t thread) { assert(!pthread_join(thread, nullptr)); }

// Runs `first` on another thread, and `second` on this one once that is done.
template <class First, class Second> static void in_turn(First first, Second second) {
  reach(0);
  pthread_t thread = start([&] { first(), reach(1); });
  await(1);
  second();
  join(thread);
}
#endif
