// mode: address hwaddress
// expect: clean
// flags: -pthread
// why: a leak check or a fork stops the other threads, and no call of theirs is cut short by it.
#include <poll.h>
#include <pthread.h>
#include <sanitizer/lsan_interface.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>
static sem_t go;
static atomic_int timers_done;
static void *by_sleep(void *failed) { return failed = (void *)(long)usleep(300000), timers_done++, failed; }
static void *by_poll(void *failed) { return failed = (void *)(long)poll(0, 0, 300), timers_done++, failed; }
static void *by_semaphore(void *unused) { return (void *)(long)sem_wait(&go); }
int main(void) {
  void *(*waits[])(void *) = {by_sleep, by_poll, by_semaphore};
  pthread_t threads[3];
  sem_init(&go, 0, 0);
  for (int i = 0; i < 3; i++) pthread_create(&threads[i], 0, waits[i], 0);
  usleep(50000);
  while (timers_done < 2) {
    if (__lsan_do_recoverable_leak_check()) return 1;
    if (!fork()) _exit(0);
    wait(0), usleep(10000);
  }
  sem_post(&go);
  for (int i = 0; i < 3; i++) {
    void *failed;
    if (pthread_join(threads[i], &failed) || failed) return 2 + i;
  }
  return 0;
}
