// mode: address
// expect: clean
// flags: -fsanitize-recover=address
// env: ASAN_OPTIONS=halt_on_error=0:log_path=stdout
// why: one access gets one report, though both its bounds and its shadow are tested.
#include <sanitizer/asan_interface.h>
static volatile int reports;
static void count(const char *text) { reports++; }
int main(int argc, char **argv) {
  __asan_set_error_report_callback(count);
  volatile char row[10];
  row[9 + argc] = 1;
  return reports != 1;
}
