// mode: thread
// expect: Location is global 'racy'
// flags: -fopenmp
// env: TSAN_OPTIONS=ignore_noninstrumented_modules=1:atexit_sleep_ms=0
// check: ThreadSanitizer: reported 1 warnings
// why: OpenMP's barriers, reductions, locks and tasks order threads, and a missing one is noticed.
#include <assert.h>
#include <omp.h>

int racy, numbers[1000];

int main(void) {
  long sum = 0, critical = 0, tasks[8];
#pragma omp parallel num_threads(4)
  {
#pragma omp for
    for (int at = 0; at < 1000; at++)
      numbers[at] = at;
#pragma omp for reduction(+ : sum) schedule(dynamic, 10)
    for (int at = 0; at < 1000; at++)
      sum += numbers[999 - at];
#pragma omp critical
    critical++;
#pragma omp single
    for (int task = 0; task < 8; task++) {
#pragma omp task depend(out : tasks[task])
      tasks[task] = sum;
#pragma omp task depend(in : tasks[task])
      assert(tasks[task] == 499500);
    }
  }
  assert(critical == 4);
#pragma omp parallel num_threads(2)
  racy = omp_get_thread_num();
}
