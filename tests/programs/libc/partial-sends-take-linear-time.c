// mode: thread
// expect: clean
// flags: -pthread
// env: TSAN_OPTIONS=atexit_sleep_ms=0
// cases: write writev send sendmsg sendmmsg fwrite
// exclusive: only thread mode checks data before it is sent.
// why: each call is given all of a huge buffer and sends little of it. Checking the whole
// remainder every time would exceed the harness's timeout.
#include "partial-sends.h"

int main(int count, char **arguments) {
  size_t size = 128 << 20;
  char *payload = calloc(size, 1);
  open_channel(arguments[1]);
  // The calls that fail with EAGAIN are the most numerous.
  for (size_t sent = 0; sent < 8 << 20; drain_channel())
    for (int attempt = 0; attempt < 64; attempt++) sent += send_part(payload + sent, size - sent);
  free(payload);
}
