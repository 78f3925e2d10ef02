// RUN: for flags in -O0 -O2; do for mode in address hwaddress; do \
// RUN:   prustsan-cc -g $flags -fsanitize=$mode %s -o %t; \
// RUN:   gdb -nx -batch -ex 'break keep' -ex run -ex up -ex 'print pair' -ex 'print name' -ex 'print padded' %t \
// RUN:     | FileCheck %s; \
// RUN: done; done

// CHECK: $1 = {1, 42}
// CHECK: $2 = "moved"
// CHECK: $3 = {7, 8, 9}
int padded[3] = {7, 8, 9};

__attribute__((noinline)) void keep(void *first, void *second) {
  __asm__ volatile("" : : "r"(first), "r"(second) : "memory");
}

int main(int argc, char **argv) {
  int pair[2] = {argc, 42};
  char name[] = "moved";
  keep(pair, name);
  return pair[0] != 1;
}
