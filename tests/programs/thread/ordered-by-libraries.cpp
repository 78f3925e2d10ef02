// mode: thread
// expect: Location is global 'racy'
// flags: -I/usr/include/glib-2.0 -I/usr/lib/x86_64-linux-gnu/glib-2.0/include -lglib-2.0 -luring
// check: ThreadSanitizer: reported 1 warnings
// why: Prebuilt GLib and liburing order threads, also where a call may throw. A failed trylock and another mutex do not.
#include "steps.h"
#include <glib.h>
#include <liburing.h>
#include <string>
#include <unistd.h>

volatile int data, racy;
static GMutex mutex, other_mutex;

static void use_glib() {
  auto update_under_mutex = [] {
    std::string needs_cleanup(100, 'x');
    g_mutex_lock(&mutex), data = data + 1, g_mutex_unlock(&mutex);
  };
  in_turn(update_under_mutex, update_under_mutex);

  static gint bits;
  auto update_under_bit = [] { g_bit_lock(&bits, 0), data = 1, (g_bit_unlock)(&bits, 0); };
  in_turn(update_under_bit, update_under_bit);

  GAsyncQueue *queue = g_async_queue_new();
  in_turn([&] { data = 1, g_async_queue_push(queue, queue); }, [&] { g_async_queue_pop(queue), data = 2; });

  static gsize once;
  auto initialize = [] {
    if (g_once_init_enter(&once)) {
      data = 3;
      g_once_init_leave(&once, 1);
    }
    assert(data == 3);
  };
  in_turn(initialize, initialize);

  static GCond condition;
  g_mutex_lock(&mutex);
  pthread_t thread = start([] { g_mutex_lock(&mutex), data = 4, g_cond_signal(&condition), g_mutex_unlock(&mutex); });
  for (data = 0; data != 4;)
    g_cond_wait(&condition, &mutex);
  g_mutex_unlock(&mutex);
  join(thread);
}

static void use_liburing() {
  io_uring ring;
  io_uring_cqe *completion;
  int ends[2];
  char byte;
  // Containers may forbid io_uring.
  if (io_uring_queue_init(4, &ring, 0) || pipe(ends))
    return;
  auto wait_for_completion = [&] { assert(!io_uring_wait_cqe(&ring, &completion)), io_uring_cqe_seen(&ring, completion); };
  in_turn([&] { data = 1, io_uring_prep_nop(io_uring_get_sqe(&ring)), io_uring_submit(&ring); },
          [&] { wait_for_completion(), data = 2; });
  in_turn([&] { data = 1, assert(write(ends[1], "x", 1) == 1); }, [&] {
    io_uring_prep_read(io_uring_get_sqe(&ring), ends[0], &byte, 1, 0), io_uring_submit(&ring);
    wait_for_completion(), data = 2;
  });
  io_uring_queue_exit(&ring);
}

int main() {
  use_glib();
  use_liburing();
  in_turn([] { racy = 1, g_mutex_lock(&mutex), g_mutex_unlock(&mutex), g_mutex_lock(&mutex); },
          [] { assert(!g_mutex_trylock(&mutex)), g_mutex_lock(&other_mutex), racy = 2; });
}
