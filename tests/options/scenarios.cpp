// The scenarios of the option tables. The first argument selects one, and the second is its detail.
int defined_twice[4] = {1};

#ifndef LIBRARY
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <sanitizer/asan_interface.h>
#include <sanitizer/lsan_interface.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define UNCHECKED __attribute__((disable_sanitizer_instrumentation, noinline))
#define SCENARIO(name) if (is_equal(scenario, name))
#define DETAIL(name) if (is_equal(detail, name))

UNCHECKED static bool is_equal(const char *left, const char *right) {
  while (*left && *left == *right) left++, right++;
  return *left == *right;
}

// Hides `pointer`'s origin from the compiler.
UNCHECKED char *launder(void *pointer) { return (char *)pointer; }
char *allocate(size_t size) { return launder(malloc(size)); }

__attribute__((always_inline)) inline void store_value(char *pointer) {
  *pointer = 1; // quoted in reports
}
void call_inlined(char *pointer) { store_value(pointer); }

template <class Function> pthread_t start_thread(Function function) {
  pthread_t thread;
  auto run = [](void *function) -> void * { return (*(Function *)function)(), nullptr; };
  pthread_create(&thread, nullptr, run, new Function(function));
  return thread;
}

#ifdef TSAN_OPTIONS
extern "C" {
void __tsan_testonly_barrier_init(uint64_t *, unsigned);
void __tsan_testonly_barrier_wait(uint64_t *);
void AnnotateHappensBefore(const char *, int, void *);
void AnnotateHappensAfter(const char *, int, void *);
int RunningOnValgrind();
}

// Runs `first` on a new thread and then `second`, with no order that the runtime can see.
template <class First, class Second> void run_unordered(First first, Second second) {
  static uint64_t barrier;
  __tsan_testonly_barrier_init(&barrier, 2);
  pthread_t thread = start_thread([=] {
    first();
    __tsan_testonly_barrier_wait(&barrier);
    __tsan_testonly_barrier_wait(&barrier);
  });
  __tsan_testonly_barrier_wait(&barrier);
  second();
  __tsan_testonly_barrier_wait(&barrier);
  pthread_join(thread, nullptr);
}

void cause_bug() {
  char *block = allocate(8);
  run_unordered([=] { call_inlined(block); }, [=] { call_inlined(block); });
}

// Writes `value` before `release` on one thread, and after `acquire` on another.
template <class Release, class Acquire> void hand_off(Release release, Acquire acquire) {
  static long value;
  run_unordered([=] { value = 1, release(); }, [=] { acquire(), value = 2; });
}

void run_mode_scenario(const char *scenario, const char *) {
  static pthread_mutex_t mutexes[2];
  static long flag, values[1 << 20];
  static int ends[2];
  SCENARIO("unjoined-thread") {
    static pid_t id;
    start_thread([] { __atomic_store_n(&id, gettid(), __ATOMIC_RELAXED); });
    while (!__atomic_load_n(&id, __ATOMIC_RELAXED) || tgkill(getpid(), __atomic_load_n(&id, __ATOMIC_RELAXED), 0) == 0)
      sched_yield();
  }
  SCENARIO("destroy-locked") pthread_mutex_lock(mutexes), pthread_mutex_destroy(mutexes);
  SCENARIO("unlock-unlocked") pthread_mutex_unlock(mutexes);
  SCENARIO("lock-inversion") for (int outer = 0; outer < 2; outer++) {
    pthread_mutex_lock(&mutexes[outer]), pthread_mutex_lock(&mutexes[1 - outer]);
    pthread_mutex_unlock(&mutexes[1 - outer]), pthread_mutex_unlock(&mutexes[outer]);
  }
  SCENARIO("atomic-race")
    run_unordered([] { flag = 1; }, [] { __atomic_store_n(&flag, 2, __ATOMIC_RELAXED); });
  SCENARIO("repeated-race") for (int round = 0; round < 2; round++) cause_bug();
  SCENARIO("annotated")
    hand_off([] { AnnotateHappensBefore("", 0, &flag); }, [] { AnnotateHappensAfter("", 0, &flag); });
  SCENARIO("relaxed-flag")
    hand_off([] { __atomic_store_n(&flag, 1, __ATOMIC_RELAXED); },
             [] { __atomic_load_n(&flag, __ATOMIC_RELAXED); });
  SCENARIO("old-access") hand_off([] { for (long &value : values) call_inlined((char *)&value); }, [] {});
  auto send_byte = [] { write(ends[1], "x", 1); };
  auto receive_byte = [] { char byte; read(ends[0], &byte, 1); };
  SCENARIO("pipe-order") pipe(ends), hand_off(send_byte, receive_byte);
  SCENARIO("unrelated-pipes") {
    int other_ends[2];
    pipe(ends), pipe(other_ends), send_byte();
    ends[1] = other_ends[1];
    hand_off(send_byte, receive_byte);
  }
  SCENARIO("libc-race") run_unordered([] { bzero(&flag, 8); }, [] { bzero(&flag, 8); });
  SCENARIO("valgrind") printf("RunningOnValgrind returned %d\n", RunningOnValgrind());
}
#else
void cause_bug() {
  char *block = allocate(8);
  call_inlined(block + 8);
  free(block);
}

UNCHECKED int load_unchecked(char *pointer) { return *pointer; }
UNCHECKED void store_unchecked(char *pointer, char value) { *pointer = value; }

// Each call reads or writes past an 8-byte block of 'a's.
void call_libc(const char *detail) {
  char *text = (char *)memset(allocate(8), 'a', 8), other[16] = "aaaaaaaaa";
  int ends[2];
  volatile long result;
  DETAIL("strchr-early") result = (long)strchr(text, 'a');
  DETAIL("memcmp-early") result = (long)memcmp(text, "bbbbbbbbb", 9);
  DETAIL("memcpy") memcpy(other, text, 9);
  DETAIL("strstr") result = (long)strstr(text, "b");
  DETAIL("strspn") result = (long)strspn(text, "a");
  DETAIL("strchr") result = (long)strchr(text, 'b');
  DETAIL("strcmp") result = (long)strcmp(text, other);
  DETAIL("strtok") strtok(other, text);
  DETAIL("strpbrk") result = (long)strpbrk(text, "b");
  DETAIL("strndup") free(strndup(text, 9));
  DETAIL("memcmp") result = (long)memcmp(text, other, 9);
  DETAIL("memmem") result = (long)memmem(text, 9, "b", 1);
  DETAIL("stat") stat(text, (struct stat *)alloca(sizeof(struct stat)));
  DETAIL("send") socketpair(AF_UNIX, SOCK_STREAM, 0, ends), send(ends[0], text, 9, 0);
  free(text);
}

char *allocate_in_libc() {
  char *text;
  asprintf(&text, "%s", "1234567");
  return text;
}

char *get_dead_local() {
  char local[8];
  return launder(local);
}

void leak_blocks() { allocate(11), allocate(22); }

// Allocates on a thread that then exits, so that no stale copy of the pointer remains.
void store_new_block(void *root, uintptr_t mask = 0) {
  static void *target;
  static uintptr_t target_mask;
  target = root, target_mask = mask;
  pthread_t thread;
  pthread_create(&thread, nullptr, [](void *) -> void * {
    uintptr_t word = (uintptr_t)malloc(1337) ^ target_mask;
    return memcpy(target, &word, sizeof word), nullptr;
  }, nullptr);
  pthread_join(thread, nullptr);
}

void check_root(const char *detail) {
  alignas(8) static char global[16];
  static thread_local void *tls;
  static volatile char is_loaded;
  void *local, *page = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  DETAIL("global") store_new_block(global);
  DETAIL("unaligned") store_new_block(global + 1);
  DETAIL("stack") store_new_block(&local);
  DETAIL("tls") store_new_block(&tls);
  DETAIL("mapping") store_new_block(page);
  DETAIL("region") store_new_block(page), __lsan_register_root_region(page, 4096);
  DETAIL("poisoned") { store_new_block(global); ASAN_POISON_MEMORY_REGION(global, 16); }
  DETAIL("register") {
    store_new_block(global, ~0ul);
    start_thread([] { asm("not %1; movb $1, %0; 0: pause; jmp 0b" : "=m"(is_loaded) : "r"(*(long *)global)); });
    while (!is_loaded) sched_yield();
  }
  __lsan_do_leak_check();
}

void run_mode_scenario(const char *scenario, const char *detail) {
  SCENARIO("libc") call_libc(detail);
  SCENARIO("libc-block") call_inlined(allocate_in_libc() + 8);
  SCENARIO("nested-thread")
    pthread_join(start_thread([] { pthread_join(start_thread(&cause_bug), nullptr); }), nullptr);
  SCENARIO("repeated-bug") for (int index = 8; index < 10; index++) call_inlined(allocate(8) + index);
  SCENARIO("new-contents") printf("last byte is %d\n", allocate(8192)[8191]);
  SCENARIO("freed-contents") {
    char *block = (char *)calloc(64, 1);
    free(block);
    printf("last byte is %d\n", load_unchecked(block + 63));
  }
  SCENARIO("free-after-new") free(launder(new int));
  SCENARIO("delete-size") operator delete(launder(new int), 8);
  SCENARIO("usable-size") malloc_usable_size(allocate(8) + 1);
  SCENARIO("realloc-zero") {
    void *block = realloc(allocate(8), 0);
    block ? free(block) : (void)puts("realloc returned null");
  }
  SCENARIO("use-after-return") (void)*(volatile char *)(get_dead_local());
  SCENARIO("global-overflow") call_inlined(launder(defined_twice) + sizeof defined_twice);
  SCENARIO("load-library") dlopen("./library.so", RTLD_NOW);
  SCENARIO("leaks") pthread_join(start_thread(&leak_blocks), nullptr);
  SCENARIO("root") check_root(detail);
  SCENARIO("unchecked-overflow") {
    char *block = allocate(8);
    store_unchecked(block + 8, ~load_unchecked(block + 8));
    free(block);
  }
#if __has_feature(address_sanitizer)
  SCENARIO("block-gap") {
    long size = atol(detail), first = (long)allocate(size), second = (long)allocate(size);
    if (labs(second - first) - size < 64) puts("gap is below 64");
  }
  char *block = allocate(32);
  SCENARIO("user-poison") __asan_poison_memory_region(block, 32), call_inlined(block);
  SCENARIO("container") {
    __sanitizer_annotate_contiguous_container(block, block + 32, block + 32, block + 8);
    call_inlined(block + 8);
  }
  free(block);
#endif
}
#endif

int recurse(int depth) { return recurse(depth + 1) + 1; }

void trace_bug() {
  pid_t child = fork();
  if (child == 0) ptrace(PTRACE_TRACEME, 0, nullptr, nullptr), cause_bug(), _exit(0);
  for (int status; waitpid(child, &status, 0) == child && WIFSTOPPED(status);) {
    if (WSTOPSIG(status) == SIGTRAP) puts("stopped by SIGTRAP");
    ptrace(PTRACE_CONT, child, nullptr, (long)WSTOPSIG(status));
  }
}

int main(int, char **argv) {
  const char *scenario = argv[1], *detail = argv[2];
  setvbuf(stdout, nullptr, _IONBF, 0);
  rlimit core;
  getrlimit(RLIMIT_CORE, &core);
  SCENARIO("bug") cause_bug();
  SCENARIO("traced-bug") trace_bug();
  SCENARIO("core-limit") {
    core.rlim_cur = core.rlim_max;
    setrlimit(RLIMIT_CORE, &core);
    execl(argv[0], argv[0], "print-core-limit", nullptr);
  }
  SCENARIO("print-core-limit") if (core.rlim_cur) puts("core limit is nonzero");
  SCENARIO("raise") for (int number = 1; number < 32; number++) DETAIL(sigabbrev_np(number)) raise(number);
  SCENARIO("user-handler") signal(SIGSEGV, [](int) { _exit(0); }), raise(SIGSEGV);
  SCENARIO("recursion") {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes), pthread_attr_setstacksize(&attributes, 1 << 20);
    pthread_create(&thread, &attributes, [](void *) -> void * { return recurse(0), nullptr; }, nullptr);
    pthread_join(thread, nullptr);
  }
  SCENARIO("large-blocks") for (static char *blocks[16]; char *&block : blocks) {
    if (!(block = allocate(2 << 20))) return puts("malloc returned null"), 0;
    memset(block, 1, 2 << 20);
  }
  run_mode_scenario(scenario, detail);
  puts("reached the end");
}
#endif
