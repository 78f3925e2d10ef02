// mode: address hwaddress
// expect: stack-buffer-overflow
// expect hwaddress: tag-mismatch
// cases: small large huge aligned variable alloca parameter
// why: locals of every size and kind get a redzone, exact to the byte.
#include <alloca.h>
#include <string.h>
struct Name { char text[41]; };
static void poke(char *p, size_t at) { p[at] = 1; }
static void (*volatile touch)(char *, size_t) = poke;
static void fill(void *object, size_t size) {
  for (size_t at = 0; at <= size; at++) touch(object, at);
}
__attribute__((noinline)) void by_value(struct Name name) { fill(&name, sizeof name); }
#define CASE(name, declaration) \
  if (!strcmp(argv[1], name)) { declaration; fill(local, sizeof local); }
__attribute__((noinline)) static void huge(char **argv) { CASE("huge", char local[100001]) }
int main(int argc, char **argv) {
  CASE("small", char local[3])
  CASE("large", char local[2001])
  CASE("aligned", _Alignas(128) char local[9])
  CASE("variable", char local[argc + 11])
  huge(argv);
  if (!strcmp(argv[1], "alloca")) fill(alloca(argc + 30), argc + 30);
  if (!strcmp(argv[1], "parameter")) by_value((struct Name){"x"});
  return 0;
}
