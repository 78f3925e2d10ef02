// Which indexes are compared with the extent of their base.
// RUN: %clang -O1 -fsanitize=address -fno-unroll-loops -Rpass=prustsan -fno-caret-diagnostics \
// RUN:   -S -emit-llvm %s -o %t 2>&1 | sort -t: -k2n | FileCheck %s --implicit-check-not=addressable
// RUN: FileCheck %s --check-prefix=LOOKUP < %t

void unknown(void);

// LOOKUP-LABEL: @indirect(
// LOOKUP: call i64 @__prustsan_find_extent
// LOOKUP-NOT: call i64 @__prustsan_find_extent
void indirect(int *table, int *indexes, long count) {
  for (long i = 0; i < count; i++)
    table[indexes[i]] = 0; // CHECK: :[[@LINE]]:{{.*}} addressable extent
}

// LOOKUP-LABEL: @data_dependent(
int data_dependent(int *links, long count) {
  int index = 0;
  for (long i = 0; i < count; i++)
    index = links[index]; // CHECK: :[[@LINE]]:{{.*}} addressable extent
  return index;
}

// One lookup of each base before the outer loop, and one of `values` for when that fails.
// LOOKUP-LABEL: @sparse_rows(
// LOOKUP-COUNT-3: call i64 @__prustsan_find_extent
long sparse_rows(long *values, int *columns, long *starts, long row_count) {
  long sum = 0;
  for (long row = 0; row < row_count; row++)
    for (long i = starts[row]; i < starts[row + 1]; i++)
      sum += values[columns[i]]; // CHECK: :[[@LINE]]:{{.*}} addressable extent
  return sum;
}

// LOOKUP-LABEL: @not_before_an_outer_loop_with_a_barrier(
// LOOKUP: call i64 @__prustsan_find_extent
// LOOKUP-NOT: call i64 @__prustsan_find_extent
void not_before_an_outer_loop_with_a_barrier(int *table, int *indexes, long count) {
  for (long round = 0; round < count; round++) {
    for (long i = 0; i < count; i++)
      table[indexes[i]] = 0; // CHECK: :[[@LINE]]:{{.*}} addressable extent
    unknown();
  }
}

void not_with_a_barrier(int *table, int *indexes, long count) {
  for (long i = 0; i < count; i++) {
    table[indexes[i]] = 0;
    unknown();
  }
}

void not_with_a_variable_base(int **tables, int *indexes, long count) {
  for (long i = 0; i < count; i++)
    tables[i][indexes[i]] = 0;
}

void not_when_short(int *table, int *indexes, long count) {
  for (long i = 0; i < (count & 7); i++)
    table[indexes[i]] = 0;
}

void not_when_conditional(int *table, int *indexes, long count) {
  for (long i = 0; i < count; i++)
    if (indexes[i] < 0)
      table[indexes[i]] = 0;
}

int not_in_a_search(int *links, int index) {
  while (links[index])
    index = links[index];
  return index;
}
