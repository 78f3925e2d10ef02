// mode: thread
// expect: clean
// flags: -pthread -w
// cases: pipe stream socket connection eventfd epoll unlink flockfile cookie atexit databases
// why: each of these hands data from one thread to another with no lock of the program's own.
#define _GNU_SOURCE
#include <assert.h>
#include <netdb.h>
#include <pthread.h>
#include <pwd.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

static const char *wanted;
#define CASE(name) if (!strcmp(wanted, #name))
static int data, ends[2], sockets[2], counter, set, listener;
static char message[4] = "ab\n";
static const struct sockaddr_un address = {AF_UNIX, "socket"};
static FILE *cookie;
// Relaxed, so that it says when the other thread is done without ordering anything.
static atomic_int is_done;

static void touch(void) { data++; }
static ssize_t count_writes(void *unused, const char *text, size_t size) { return touch(), size; }

static void look_up(void) {
  struct addrinfo *list, hints = {.ai_flags = AI_NUMERICHOST};
  struct passwd entry, *found;
  struct tm date;
  char buffer[2000];
  if (!getaddrinfo("127.0.0.1", "1", &hints, &list)) freeaddrinfo(list);
  getpwuid_r(0, &entry, buffer, sizeof buffer, &found);
  tzset(), localtime_r(&(time_t){0}, &date), strftime(buffer, sizeof buffer, "%Z", &date);
  puts(buffer);
}

static void *send_data(void *unused) {
  CASE(flockfile) flockfile(stdout), touch(), putc_unlocked('a', stdout), funlockfile(stdout);
  else CASE(databases) look_up();
  else touch();
  CASE(pipe) write(ends[1], message, 3);
  CASE(stream) {
    FILE *stream = fdopen(ends[1], "w");
    fputs(message, stream), fflush(stream);
  }
  CASE(socket) send(sockets[1], message, 3, 0);
  CASE(connection) connect(socket(AF_UNIX, SOCK_STREAM, 0), &address, sizeof address);
  CASE(eventfd) eventfd_write(counter, 1);
  CASE(epoll) epoll_ctl(set, EPOLL_CTL_ADD, ends[1], &(struct epoll_event){EPOLLOUT});
  CASE(unlink) unlink("socket");
  CASE(cookie) fputs("a", cookie);
  CASE(atexit) atexit(touch);
  atomic_store_explicit(&is_done, 1, memory_order_relaxed);
  return NULL;
}

int main(int count, char **arguments) {
  wanted = arguments[1];
  assert(!pipe(ends) && !socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
  counter = eventfd(0, 0), set = epoll_create1(0), listener = socket(AF_UNIX, SOCK_STREAM, 0);
  unlink("socket");
  assert(!bind(listener, &address, sizeof address) && !listen(listener, 1));
  cookie = fopencookie(NULL, "w", (cookie_io_functions_t){.write = count_writes});
  setbuf(cookie, NULL);
  pthread_t thread;
  pthread_create(&thread, NULL, send_data, NULL), pthread_detach(thread);
  while (!atomic_load_explicit(&is_done, memory_order_relaxed)) sched_yield();

  CASE(pipe) read(ends[0], message, 3), touch();
  CASE(stream) fgets(message, 4, fdopen(ends[0], "r")), touch();
  CASE(socket) recv(sockets[0], message, 3, 0), touch();
  CASE(connection) accept(listener, NULL, NULL), touch();
  CASE(eventfd) eventfd_read(counter, &(eventfd_t){0}), touch();
  CASE(epoll) epoll_wait(set, &(struct epoll_event){0}, 1, -1), touch();
  CASE(unlink) assert(!fopen("socket", "r")), touch();
  CASE(flockfile) flockfile(stdout), touch(), putc_unlocked('a', stdout), funlockfile(stdout);
  CASE(cookie) fputs("a", cookie);
  CASE(databases) look_up();
  return 0;
}
