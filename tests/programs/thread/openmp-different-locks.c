// mode: thread
// expect: Location is global 'racy'
// flags: -fopenmp
// env: TSAN_OPTIONS=ignore_noninstrumented_modules=1:atexit_sleep_ms=0
// check: ThreadSanitizer: reported 1 warnings
// cases: critical locks
// why: One OpenMP lock or critical section orders its holders, and two different ones do not.
#include "steps.h"
#include <omp.h>

volatile int racy, guarded;

int main(int argc, char **argv) {
  omp_lock_t locks[3];
  for (int index = 0; index < 3; index++)
    omp_init_lock(&locks[index]);
#pragma omp parallel num_threads(2)
  {
    int thread = omp_get_thread_num();
    await(thread);
    CASE("critical") {
      if (thread == 0) {
#pragma omp critical(deposits)
        racy = 1;
      } else {
#pragma omp critical(withdrawals)
        racy = 2;
      }
    }
    CASE("locks") omp_set_lock(&locks[thread]), racy = 3, omp_unset_lock(&locks[thread]);
    reach(thread + 1), await(2);
    omp_set_lock(&locks[2]), guarded++, omp_unset_lock(&locks[2]);
  }
}
