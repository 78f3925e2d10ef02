// mode: thread
// expect: clean
// flags: -pthread
// why: partial writes to a non-blocking pipe take linear time while another thread drains it.
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>
#ifndef MEBIBYTES
#define MEBIBYTES 128
#endif
static int ends[2];
static void *drain_pipe(void *unused) {
  static char chunk[1 << 16];
  while (read(ends[0], chunk, sizeof chunk) > 0) {}
  return unused;
}
int main(void) {
  size_t size = (size_t)MEBIBYTES << 20, sent = 0;
  char *payload = calloc(size, 1);
  pthread_t reader;
  if (pipe(ends)) return 2;
  fcntl(ends[1], F_SETFL, O_NONBLOCK);
  pthread_create(&reader, NULL, drain_pipe, NULL);
  while (sent < size) {
    poll(&(struct pollfd){ends[1], POLLOUT, 0}, 1, -1);
    ssize_t count = write(ends[1], payload + sent, size - sent);
    if (count > 0) sent += count;
  }
  close(ends[1]);
  pthread_join(reader, NULL);
  free(payload);
}
