// mode: address hwaddress
// expect: heap-buffer-overflow
// expect hwaddress: tag-mismatch
// flags: -mcx16
// cases: long-double vector bits exchange add compare wide-atomic by-value copy move fill list
// why: each kind of operand is checked at its full size, so one byte too few is caught.
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
typedef char Vector __attribute__((vector_size(256), aligned(1)));
struct Record { long fields[5]; };
static volatile long sink;
static void *(*volatile allocate)(size_t, size_t) = calloc;
static void *short_of(size_t size) { return allocate(size - 1, 1); }
__attribute__((noinline)) void take(struct Record record) { sink = record.fields[0]; }
static void (*volatile taker)(struct Record) = take;
__attribute__((noinline)) static void start(va_list *list, ...) { va_start(*list, list); }
int main(int argc, char **argv) {
  static char other[64];
  long expected = 0;
#define CASE(name) if (!strcmp(argv[1], name))
  CASE("long-double") sink = *(volatile long double *)short_of(10);
  CASE("vector") *(volatile Vector *)short_of(256) = (Vector){1};
  CASE("bits") sink = *(volatile _BitInt(128) *)short_of(16);
  CASE("exchange") __atomic_exchange_n((short *)short_of(2), 1, __ATOMIC_RELAXED);
  CASE("add") __atomic_fetch_add((int *)short_of(4), 1, __ATOMIC_SEQ_CST);
  CASE("compare") __atomic_compare_exchange_n((long *)short_of(8), &expected, 1, 0, 5, 5);
  CASE("wide-atomic") __atomic_store_n((__int128 *)short_of(16), 1, __ATOMIC_RELAXED);
  CASE("by-value") taker(*(struct Record *)short_of(sizeof(struct Record)));
  CASE("copy") memcpy(short_of(23), other, 23);
  CASE("move") memmove(short_of(argc + 21), other, argc + 21);
  CASE("fill") memset(short_of(500), 1, 500);
  CASE("list") start(short_of(sizeof(va_list)));
  return 0;
}
