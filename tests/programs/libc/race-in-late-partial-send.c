// mode: thread
// expect: data race
// check: write_late_byte
// flags: -pthread
// env: TSAN_OPTIONS=atexit_sleep_ms=0
// cases: write writev send sendmsg sendmmsg fwrite
// why: a byte that is written during a series of partial sends races with the call that sends it,
// even if that call sends more than the earlier ones did.
#include "partial-sends.h"
#include <stdatomic.h>

static char payload[8 << 20];
static atomic_bool is_written;

static void *write_late_byte(void *byte) {
  *(char *)byte = 1;
  atomic_store_explicit(&is_written, 1, memory_order_relaxed);
  return NULL;
}

static void set_send_buffer_size(int size) {
  assert(!setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &size, sizeof size));
}

int main(int count, char **arguments) {
  size_t sent = 0;
  pthread_t writer;
  open_channel(arguments[1]);
  set_send_buffer_size(4 << 10);
  for (int index = 0; index < 10; index++, drain_channel())
    sent += send_part(payload + sent, sizeof payload - sent);
  pthread_create(&writer, NULL, write_late_byte, payload + sent + (100 << 10));
  while (!atomic_load_explicit(&is_written, memory_order_relaxed)) sched_yield();
  set_send_buffer_size(128 << 10);
  assert(send_part(payload + sent, sizeof payload - sent) > 100 << 10);
  pthread_join(writer, NULL);
}
