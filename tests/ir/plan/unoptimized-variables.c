// At -O0 each use loads a pointer again. Loads that must agree count as one base.
// RUN: %clang -O0 -fsanitize=address -Rpass=prustsan -fno-caret-diagnostics -c %s -o %t 2>&1 \
// RUN:   | sort -t: -k2n | FileCheck %s --implicit-check-not='earlier access'

void set_once(int *p, int again) {
  *p = 1;
  if (again)
    *p = 2; // CHECK: :[[@LINE]]:{{.*}} earlier access
}

void until_it_is_set_again(int *p) {
  *p = 1;
  *p = 2; // CHECK: :[[@LINE]]:{{.*}} earlier access
  p++;
  *p = 3;
}

void not_if_its_address_is_taken(int *p, int **alias) {
  alias = &p;
  *p = 1;
  *alias = 0;
  *p = 2;
}
