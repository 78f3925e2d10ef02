// The start of every generated program.
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOOSE __attribute__((aligned(1), may_alias))
typedef unsigned char u1;
typedef unsigned short LOOSE u2;
typedef unsigned LOOSE u4;
typedef unsigned long LOOSE u8;
typedef unsigned __int128 LOOSE u16;

extern u8 (*const cases[])(void);
static void *(*volatile allocate)(size_t, size_t) = calloc;
static volatile long unknown_zero;
static void *block;
static char copied[300];

static long hide(long value) { return value + unknown_zero; }
static void escape(void *object) { __asm__ volatile("" : : "r"(object) : "memory"); }
static u8 fold(u16 value) { return value + (value >> 64); }

// The planner can see what these do, and the optimizer must not move it into their callers.
__attribute__((noinline)) static u8 stir(u8 sum) { return sum * 31 + 7; }
__attribute__((noinline)) static u8 digest(long size) { return copied[0] + copied[size - 1]; }
__attribute__((noinline)) static void release(void) {
  free(block);
  block = NULL;
}

static int written_count;

static void *write_byte(void *byte) {
  *(volatile char *)byte = 0;
  __atomic_fetch_add(&written_count, 1, __ATOMIC_RELAXED);
  return NULL;
}

// Has another thread write `byte`, so that any later access to it is a race.
static void race_on_byte(char *byte) {
  int expected_count = __atomic_load_n(&written_count, __ATOMIC_RELAXED) + 1;
  pthread_t thread;
  pthread_create(&thread, NULL, write_byte, byte);
  while (__atomic_load_n(&written_count, __ATOMIC_RELAXED) != expected_count)
    sched_yield();
}

// Accessing the element before or after the result is reported, in every mode.
static u4 *allocate_guarded(long count) {
#if __has_feature(thread_sanitizer)
  u4 *elements = (u4 *)allocate(count + 16, sizeof(u4)) + 8;
  for (int distance = 0; distance < 3; distance++) {
    race_on_byte((char *)&elements[-1 - distance]);
    race_on_byte((char *)&elements[count + distance]);
  }
  return elements;
#else
  return allocate(count, sizeof(u4));
#endif
}

int main(void) {
  for (int index = 0; cases[index]; index++) {
    if (fork() == 0) {
      dprintf(STDOUT_FILENO, "%lu\n", cases[index]());
      _exit(0);
    }
    int status;
    wait(&status);
    if (status != 0)
      dprintf(STDOUT_FILENO, "bug\n");
  }
  return 0;
}
