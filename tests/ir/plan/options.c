// The planner says what it did, and can be turned off.
// RUN: %clang -O1 -mllvm -prustsan-stats -c %s -o %t 2>&1 | FileCheck %s
// RUN: %clang -O1 -mllvm -prustsan-stats -mllvm -prustsan-plan=false -c %s -o %t 2>&1 \
// RUN:   | FileCheck %s --check-prefix=OFF
// RUN: %clang -O1 -Rpass=prustsan -c %s -o %t 2>&1 | FileCheck %s --check-prefix=REMARK

// CHECK: 1 repeat
// CHECK: 1 merged
// CHECK: 1 checked
// OFF: 0 repeat
// OFF: 0 merged
// OFF: 3 checked
void add(long *pair) {
  long first = pair[0];
  long second = pair[1]; // REMARK-DAG: options.c:[[@LINE]]:{{.*}} merged with that of a neighbour
  pair[0] = first + second; // REMARK-DAG: options.c:[[@LINE]]:{{.*}} an earlier access
}
