// mode: address hwaddress
// expect: heap-use-after-free
// expect hwaddress: tag-mismatch
// flags: -fno-builtin
// cases: stream closed_twice folder memory_stream
// why: libc reaches freed memory through a closed stream or folder, or a stream's stale target.
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define CASE(name) if (!strcmp(arguments[1], #name))
int main(int count, char **arguments) {
  FILE *stream = fopen("/dev/null", "w");
  DIR *folder = opendir("/");
  fclose(stream), closedir(folder);
  CASE(stream) fprintf(stream, "%d", count);
  CASE(closed_twice) fclose(stream);
  CASE(folder) readdir(folder);
  CASE(memory_stream) {
    char *text;
    size_t *length = malloc(sizeof *length);
    stream = open_memstream(&text, length);
    free(length), fflush(stream);
  }
  return 0;
}
