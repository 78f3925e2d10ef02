// mode: thread
// expect: mutex held in the wrong context
// why: __tsan_check_no_mutexes_held reports a mutex that the thread holds.
#include <pthread.h>
#include <sanitizer/tsan_interface.h>

int main(void) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&mutex);
  __tsan_check_no_mutexes_held();
  pthread_mutex_unlock(&mutex);
}
