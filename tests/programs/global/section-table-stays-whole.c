// mode: address hwaddress
// expect: clean
// why: entries that the linker gathers into a table get no redzones and no bounds.
#define ENTRY __attribute__((section("entries"), used)) static const long
ENTRY one = 1;
ENTRY two = 2;
ENTRY four = 4;
extern const long __start_entries[], __stop_entries[];
static int chosen(void) { return 7; }
static volatile int prefer = 1;
static void *resolve(void) { return prefer ? chosen : 0; }
int expected(void) __attribute__((ifunc("resolve")));
int main(void) {
  long sum = 0;
  for (const long *entry = __start_entries; entry < __stop_entries; entry++) sum += *entry;
  return sum != expected();
}
