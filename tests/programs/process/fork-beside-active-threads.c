// mode: hwaddress
// expect: clean
// flags: -pthread
// cases: spinning sleeping transferring polling faulting
// why: beside each kind of thread, a child sees the heap and the globals at one instant, and the thread's calls and
// signal handlers are unaffected.
#define _GNU_SOURCE
#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TRANSFER_SIZE = 1 << 20, PAGE_SIZE = 4096 };
static atomic_long global_count, *heap_count;
static atomic_int stop_requested;
static int socket_ends[2];
static char *volatile protected_page;

static void increment_counts(void) { ++*heap_count, ++global_count; }

static void *count_while_spinning(void *unused) {
  while (!stop_requested) increment_counts();
  return unused;
}

static void *count_while_sleeping(void *unused) {
  for (; !stop_requested; increment_counts()) assert(usleep(200) == 0);
  return unused;
}

static void *send_blocks(void *unused) {
  static char block[TRANSFER_SIZE];
  for (; !stop_requested; increment_counts()) assert(write(socket_ends[1], block, sizeof block) == sizeof block);
  close(socket_ends[1]);
  return unused;
}

static void *receive_blocks(void *unused) {
  char *block = malloc(TRANSFER_SIZE);
  for (ssize_t size; (size = recv(socket_ends[0], block, TRANSFER_SIZE, MSG_WAITALL));) assert(size == TRANSFER_SIZE);
  free(block);
  return unused;
}

static void *wait_for_timeouts(void *unused) {
  struct epoll_event event;
  for (int poller = epoll_create1(0); !stop_requested; increment_counts()) assert(epoll_wait(poller, &event, 1, 100) == 0);
  return unused;
}

static void unprotect_page(int signal) { mprotect(protected_page, PAGE_SIZE, PROT_READ | PROT_WRITE); }

static void *fault_repeatedly(void *unused) {
  protected_page = mmap(NULL, PAGE_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  signal(SIGSEGV, unprotect_page);
  for (; !stop_requested; increment_counts()) *protected_page = 1, mprotect(protected_page, PAGE_SIZE, PROT_NONE);
  return unused;
}

int main(int argc, char **argv) {
  const char *names[] = {"spinning", "sleeping", "transferring", "polling", "faulting"};
  void *(*routines[])(void *) = {count_while_spinning, count_while_sleeping, send_blocks, wait_for_timeouts, fault_repeatedly};
  int index = 0;
  while (strcmp(names[index], argv[1])) index++;
  // A thread that wakes from another call than a sleep can run between the snapshot and the fork.
  int is_always_paused = routines[index] != send_blocks && routines[index] != wait_for_timeouts;
  heap_count = calloc(1, sizeof *heap_count);
  assert(socketpair(AF_UNIX, SOCK_STREAM, 0, socket_ends) == 0);
  pthread_t worker, receiver;
  pthread_create(&receiver, NULL, receive_blocks, NULL);
  pthread_create(&worker, NULL, routines[index], NULL);
  while (global_count == 0) usleep(100);
  for (int fork_count = 0, status; fork_count < 20 || global_count < 3; fork_count++) {
    if (fork() == 0) _exit(is_always_paused && *heap_count != global_count && *heap_count != global_count + 1);
    assert(wait(&status) > 0 && status == 0);
  }
  stop_requested = 1;
  pthread_join(worker, NULL);
  if (routines[index] != send_blocks) close(socket_ends[1]);
  pthread_join(receiver, NULL);
  return *heap_count != global_count;
}
