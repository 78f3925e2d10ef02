// mode: hwaddress
// expect: clean
// why: tags are the same in every run, and others under another seed.
#include <sanitizer/hwasan_interface.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static void run(const char *seed, char *tags) {
  setenv("HWASAN_OPTIONS", seed, 1);
  FILE *child = popen("exec \"$SELF\" print", "r");
  if (!fgets(tags, 100, child) || pclose(child)) exit(1);
}
int main(int argc, char **argv) {
  char first[100], again[100], other[100];
  if (argc > 1) {
    for (int i = 0; i < 20; i++) printf("%02x", __hwasan_get_tag_from_pointer(malloc(10)));
    return 0;
  }
  setenv("SELF", argv[0], 1);
  run("", first), run("", again), run("tag_seed=7", other);
  return strcmp(first, again) || !strcmp(first, other);
}
