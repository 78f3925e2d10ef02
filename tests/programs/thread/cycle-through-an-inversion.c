// mode: thread
// expect: lock-order-inversion
// flags: -pthread
// check: reported 2 warnings
// why: an order that has been reported still counts as part of another cycle.
#include <pthread.h>
static pthread_mutex_t a, b, c;
#define NEST(outer, inner)                                                                         \
  (pthread_mutex_lock(&outer), pthread_mutex_lock(&inner), pthread_mutex_unlock(&inner),           \
   pthread_mutex_unlock(&outer))
int main(void) {
  NEST(a, b);
  NEST(b, a);
  NEST(a, c);
  NEST(c, b);
}
