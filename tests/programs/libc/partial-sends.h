// Sends through a non-blocking socket with the function that open_channel is given.
#define _GNU_SOURCE
#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

static const char *function_name;
static int ends[2];
static FILE *stream;

static void *wait_forever(void *unused) {
  for (;;) pause();
}

static void open_channel(const char *name) {
  pthread_t thread;
  function_name = name;
  assert(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends));
  stream = fdopen(ends[1], "w");
  setvbuf(stream, NULL, _IONBF, 0);
  // A single thread's accesses are not recorded.
  pthread_create(&thread, NULL, wait_forever, NULL);
}

static void drain_channel(void) {
  static char chunk[1 << 16];
  while (read(ends[0], chunk, sizeof chunk) > 0) {}
}

// Returns the number of bytes sent.
static size_t send_part(char *data, size_t size) {
  struct iovec buffers[] = {{data, 1}, {data + 1, size - 1}};
  struct mmsghdr message = {{.msg_iov = buffers, .msg_iovlen = 2}};
  ssize_t count;
  if (!strcmp(function_name, "write")) count = write(ends[1], data, size);
  else if (!strcmp(function_name, "writev")) count = writev(ends[1], buffers, 2);
  else if (!strcmp(function_name, "send")) count = send(ends[1], data, size, 0);
  else if (!strcmp(function_name, "sendmsg")) count = sendmsg(ends[1], &message.msg_hdr, 0);
  else if (!strcmp(function_name, "fwrite")) count = fwrite(data, 1, size, stream);
  else count = sendmmsg(ends[1], &message, 1, 0) == 1 ? message.msg_len : 0;
  return count < 0 ? 0 : count;
}
