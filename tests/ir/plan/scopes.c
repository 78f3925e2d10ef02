// The end of a scope is a barrier only if something is poisoned there.
// RUN: %clang -O0 -fsanitize=address -Rpass=prustsan -fno-caret-diagnostics -c %s -o %t 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not='earlier access'

void private_local(int *p) {
  {
    int local = 1;
    *p = local;
  }
  *p = 2; // CHECK: :[[@LINE]]:{{.*}} earlier access
}

void exposed_local(void) {
  int *p;
  {
    int local;
    p = &local;
    *p = 1;
  }
  *p = 2;
}
