// mode: hwaddress
// expect: clean
// flags: -pthread
// why: A fork stops other threads by a signal, so their blocking write and recv(MSG_WAITALL) return short counts.
#include <pthread.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
static int pipe_ends[2], socket_ends[2];
static char payload[1 << 18];
static ssize_t written, received;
static void *write_payload(void *unused) {
  written = write(pipe_ends[1], payload, sizeof payload);
  close(pipe_ends[1]);
  return unused;
}
static void *receive_header(void *unused) {
  char header[8];
  received = recv(socket_ends[0], header, sizeof header, MSG_WAITALL);
  return unused;
}
int main(void) {
  pthread_t writer, receiver;
  char chunk[4096];
  if (pipe(pipe_ends) || socketpair(AF_UNIX, SOCK_STREAM, 0, socket_ends)) return 2;
  pthread_create(&writer, NULL, write_payload, NULL);
  pthread_create(&receiver, NULL, receive_header, NULL);
  send(socket_ends[1], "half", 4, 0);
  usleep(200000);
  if (fork() == 0) _exit(0);
  wait(NULL);
  send(socket_ends[1], "half", 4, 0);
  while (read(pipe_ends[0], chunk, sizeof chunk) > 0) {}
  pthread_join(writer, NULL);
  pthread_join(receiver, NULL);
  if (written == sizeof payload && received == 8) return 0;
  fprintf(stderr, "write returned %zd of %zu, recv returned %zd of 8\n", written, sizeof payload, received);
  return 1;
}
