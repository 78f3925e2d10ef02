// mode: thread
// expect: WARNING: ThreadSanitizer: data race
// flags: -pthread
// check: Read of size 4 at 0x
// check: by main thread (mutexes: read M0):
// check: read(int volatile*)
// check: Previous write of size 4 at 0x
// check: by thread T1 (mutexes: write M1):
// check: inner(int*)
// check: outer(int*)
// check: Location is heap block of size 40 at 0x
// check: Mutex M1 (0x
// check: Thread T1 'writer'
// check: created by main thread at:
// check: SUMMARY: ThreadSanitizer: data race
// check: ThreadSanitizer: reported 1 warnings
// why: a report has both stacks, the locks and the origins, even after an exception, and comes once.
#include "steps.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;

__attribute__((noinline)) void fail(int *block) { block[9] = 1, throw 1; }
__attribute__((noinline)) void inner(int *place) { *place = 1; }
__attribute__((noinline)) void outer(int *block) {
  try {
    fail(block);
  } catch (int) {
  }
  pthread_mutex_lock(&mutex);
#pragma nounroll
  for (int index = 0; index < 4; index++)
    inner(block + index);
  pthread_mutex_unlock(&mutex);
}

__attribute__((noinline)) void read(volatile int *place) { (void)*place; }

int main() {
  int *block = new int[10];
  in_turn([=] { pthread_setname_np(pthread_self(), "writer"), outer(block); },
          [=] {
            pthread_rwlock_rdlock(&lock);
#pragma nounroll
            for (int index = 0; index < 4; index++)
              read(block + index);
          });
}
