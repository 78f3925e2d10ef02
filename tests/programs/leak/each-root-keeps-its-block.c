// mode: address hwaddress
// expect: clean
// flags: -pthread
// env hwaddress: HWASAN_OPTIONS=detect_leaks=1
// separate: it leaks a thread, whose result is a root
// why: globals, thread-local storage, live frames, keys, results and exemptions all keep a block.
#include <pthread.h>
#include <sanitizer/lsan_interface.h>
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>
static char *volatile interior;
static __thread void *volatile local;
static pthread_key_t key;
static sem_t ready;
__attribute__((noinline)) static void escape(void *volatile *place) { *place = malloc(1); }
static void hold(void) {
  local = malloc(2);
  pthread_setspecific(key, malloc(3));
}
static void *sleeper(void *unused) {
  void *volatile in_frame;
  escape(&in_frame), hold(), sem_post(&ready);
  for (;;) pause();
}
static void *giver(void *unused) { return malloc(4); }
int main(void) {
  pthread_t thread;
  void *volatile in_frame;
  sem_init(&ready, 0, 0), pthread_key_create(&key, 0);
  pthread_create(&thread, 0, giver, 0), pthread_create(&thread, 0, sleeper, 0);
  interior = (char *)malloc(100) + 50;
  escape(&in_frame), hold();
  __lsan_ignore_object(malloc(5));
  __lsan_disable();
  *(volatile char *)malloc(6) = 0;
  __lsan_enable();
  sem_wait(&ready), usleep(20000);
  exit(0);
}
