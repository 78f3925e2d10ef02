// Which accesses are checked once, before their loop.
// RUN: %clang -O1 -fsanitize=address -fno-unroll-loops -Rpass=prustsan -fno-caret-diagnostics \
// RUN:   -c %s -o %t 2>&1 | sort -t: -k2n | FileCheck %s --implicit-check-not='before its loop'

void unknown(void);

void affine(int *a, int *b, long n) {
  for (long i = 0; i < n; i++)
    a[2 * i] = // CHECK: :[[@LINE]]:{{.*}} before its loop
        b[n - i]; // CHECK: :[[@LINE]]:{{.*}} before its loop
}

void only_the_index_is_affine(int *a, int *index, long n) {
  for (long i = 0; i < n; i++) {
    int at = index[i]; // CHECK: :[[@LINE]]:{{.*}} before its loop
    a[at] = 0;
  }
}

void fixed_address_in_an_uncounted_loop(char *text, int *count) {
  while (*++text)
    *count = *text; // CHECK: :[[@LINE]]:{{.*}} before its loop
}

void columns_of_a_nest(double *a, long n) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++)
      a[i * n + j] = i; // CHECK: :[[@LINE]]:{{.*}} before its loop
}

void not_with_a_barrier(int *a, long n) {
  for (long i = 0; i < n; i++) {
    a[i] = 0;
    unknown();
  }
}

void not_when_sparse(int *a, long n) {
  for (long i = 0; i < n; i++)
    a[i * 4096] = 0;
}

void not_when_short(int *a, long n) {
  for (long i = 0; i < (n & 3); i++)
    a[i] = i;
}

long not_in_a_search(int *a, long n, int wanted) {
  for (long i = 0; i < n; i++)
    if (a[i] == wanted)
      return i;
  return -1;
}

void beside_an_assertion(int *a, long n) {
  for (long i = 0; i < n; i++)
    if (a[i] < 0) // CHECK: :[[@LINE]]:{{.*}} before its loop
      __builtin_trap();
}

long only_the_fixed_address_in_a_search(int *a, long n, int *steps) {
  for (long i = 0; i < n; i++) {
    *steps = i; // CHECK: :[[@LINE]]:{{.*}} before its loop
    if (a[i] == 0)
      return i;
  }
  return -1;
}

void guarded_counts(volatile int *a, unsigned long first, unsigned long last, volatile int *end) {
  for (unsigned long i = last; i >= first; i--)
    a[i] = 0; // CHECK: :[[@LINE]]:{{.*}} before its loop
  for (unsigned long i = first; i <= last; i += 3)
    a[i] = 0; // CHECK: :[[@LINE]]:{{.*}} before its loop
  for (; a != end; a++)
    *a = 0; // CHECK: :[[@LINE]]:{{.*}} before its loop
}

void not_when_the_index_may_wrap(volatile int *a, unsigned first, long n) {
  for (long i = 0; i < n; i++)
    a[first++] = 0;
}
