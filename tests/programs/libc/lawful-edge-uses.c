// mode: address hwaddress thread
// expect: clean
// flags: -fno-builtin -w
// why: neighbouring ranges, empty ranges and calls that fail touch nothing wrongly.
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>
int main(void) {
  char *text = strdup("abc"), *end = text + 4;
  char buffer[16] = "abc";
  memcpy(buffer + 4, buffer, 4), strcpy(buffer + 4, buffer), memcpy(buffer, buffer, 8);
  memmove(buffer + 1, buffer, 8), strncat(buffer, buffer, 0);
  memcpy(end, end, 0), memset(end, 0, 0), strncpy(end, end, 0);
  assert(!memcmp(end, text, 0) && !strncmp(end, text, 0) && !memchr(end, 0, 0));
  assert(snprintf(end, 0, "%.0s%.*s", end, 0, end) == 0);

  // A pointer that a search returns is the caller's own.
  assert(strchr(text, 'b') == text + 1 && memchr(text, 'c', 3) == text + 2);
  assert(strstr(text, "c") == text + 2 && strrchr(text, 'a') == text);
  assert(stpcpy(text, "xyz") == text + 3 && memset(text, 'x', 1) == text);

  assert(read(-1, end, 100) < 0 && errno == EBADF && write(-1, end, 100) < 0);
  assert(writev(1, (struct iovec *)end, -1) < 0 && errno == EINVAL);
  assert(waitpid(-1, (int *)end, WNOHANG) < 0 && errno == ECHILD);
  assert(read(open("/dev/null", O_RDONLY), end, 100) == 0);
  char *unset = text;
  assert(!strtol(end, &unset, 1) && unset == text);

  // Comparing stops short of a page that cannot be read.
  char *page = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(page + 4096, 4096, PROT_NONE);
  char *last = strcpy(page + 4092, "abc");
  assert(!strcmp(last, "abc") && !strcasecmp("ABC", last) && !strncmp(last + 4, "a", 0));
  free(text);
  return 0;
}
