// mode: address hwaddress
// expect: clean
// why: a scope in the entry block starts again when `setjmp` returns a second time.
#include <setjmp.h>

static jmp_buf restart_point;
static volatile int pass_count;
static int *volatile escaped;

int main(void) {
  setjmp(restart_point);
  {
    int local;
    escaped = &local;
    *escaped = 1;
  }
  if (++pass_count < 3) longjmp(restart_point, 1);
}
