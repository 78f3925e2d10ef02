// mode: address hwaddress thread
// expect address: heap-buffer-overflow
// expect hwaddress: tag-mismatch
// expect thread: clean
// check address: the exact fit passed
// check hwaddress: the exact fit passed
// flags: -fno-builtin -w -lm
// cases: stat stat_fails getcwd realpath readlink opendir time clock_gettime localtime_r asctime_r
// cases: strftime strtol strtol_no_number strtoul_end strtod strtold atoi frexp frexpl remquol
// cases: sincos mbstowcs wcstombs mbsrtowcs iconv qsort regexec inet_ntop inet_pton getaddrinfo
// cases: getpwuid_r uname getrandom sigemptyset waitpid backtrace pthread_setcancelstate
// why: paths, dates, numbers, names and the rest are checked to their last byte.
#include "edges.h"
#include <arpa/inet.h>
#include <dirent.h>
#include <execinfo.h>
#include <iconv.h>
#include <math.h>
#include <netdb.h>
#include <pthread.h>
#include <pwd.h>
#include <regex.h>
#include <signal.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static int unordered(const void *left, const void *right) { return 0; }

static void run(const char *wanted) {
  struct tm date = {.tm_year = 100, .tm_mday = 1};
  char *end;
  CASE(stat) assert(!stat("/", ROOM(struct stat)));
  CASE(stat_fails) assert(stat(TEXT("/no/such/file"), room(2)));
  CASE(getcwd) chdir("/dev"), getcwd(room(5), 100);
  CASE(realpath) free(realpath("/", NULL)), realpath("/dev/.", room(5));
  CASE(readlink) readlink("/proc/self/exe", room(3), 3);
  CASE(opendir) closedir(opendir(TEXT("/")));
  CASE(time) time(ROOM(time_t));
  CASE(clock_gettime) clock_gettime(CLOCK_MONOTONIC, ROOM(struct timespec));
  CASE(localtime_r) localtime_r(&(time_t){0}, ROOM(struct tm));
  CASE(asctime_r) asctime_r(&date, room(26));
  CASE(strftime) strftime(room(5), 100, "%Y", &date);
  CASE(strtol) assert(strtol(UNTERMINATED(" -12x"), &end, 10) == -12 && *end == 'x');
  CASE(strtol_no_number) assert(!strtol(UNTERMINATED(" +x"), &end, 10) && *end == ' ');
  CASE(strtoul_end) strtoul("12", ROOM(char *), 0);
  CASE(strtod) assert(strtod(TEXT("1.5"), NULL) == 1.5);
  CASE(strtold) assert(strtold(TEXT("1.5"), NULL) == 1.5L);
  CASE(atoi) assert(atoi(TEXT("12")) == 12);
  CASE(frexp) assert(frexp(6, ROOM(int)) == .75);
  CASE(frexpl) assert(frexpl(6, ROOM(int)) == .75L);
  CASE(remquol) assert(remquol(7, 3, ROOM(int)) == 1);
  CASE(sincos) sincos(1, &(double){0}, ROOM(double));
  CASE(mbstowcs) mbstowcs(WIDE_ROOM(4), "abc", 100);
  CASE(wcstombs) wcstombs(room(3), L"abcdef", 3);
  CASE(mbsrtowcs) mbsrtowcs(NULL, &(const char *){TEXT("abc")}, 0, NULL);
  CASE(iconv) {
    iconv_t converter = iconv_open("UTF-8", "ASCII");
    iconv(converter, &(char *){"abc"}, &(size_t){3}, &(char *){room(3)}, &(size_t){100});
    iconv_close(converter);
  }
  CASE(qsort) qsort(room(12), 3, 4, unordered);
  CASE(regexec) {
    regex_t pattern;
    regcomp(&pattern, "b", REG_NOSUB);
    assert(!regexec(&pattern, UNTERMINATED("abc"), 9, &(regmatch_t){0, 3}, REG_STARTEND));
    regfree(&pattern);
  }
  CASE(inet_ntop) inet_ntop(AF_INET, "\1\2\3\4", room(8), 100);
  CASE(inet_pton) inet_pton(AF_INET6, "::1", room(16));
  CASE(getaddrinfo) {
    struct addrinfo *list, hints = {.ai_flags = AI_NUMERICHOST};
    if (!getaddrinfo(TEXT("127.0.0.1"), NULL, &hints, &list)) freeaddrinfo(list);
  }
  CASE(getpwuid_r) getpwuid_r(0, &(struct passwd){0}, room(999), 999, &(struct passwd *){0});
  CASE(uname) uname(ROOM(struct utsname));
  CASE(getrandom) getrandom(room(7), 7, 0);
  CASE(sigemptyset) sigemptyset(ROOM(sigset_t));
  CASE(waitpid) {
    if (!fork()) _exit(0);
    waitpid(-1, ROOM(int), 0);
  }
  CASE(backtrace) backtrace(room(2 * sizeof(void *)), 2);
  CASE(pthread_setcancelstate) pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, ROOM(int));
}
