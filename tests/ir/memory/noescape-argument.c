// A local that is only passed as `noescape` gets redzones, but no fake stack frame. Clang 23 lowers
// the attribute to `captures(address)`, which keeps no provenance.
// RUN: %clang -O1 -fsanitize=address -S -emit-llvm %s -o - | FileCheck %s \
// RUN:   --implicit-check-not='call {{.*}}take_frame'

void borrow(__attribute__((noescape)) int *);

// CHECK-LABEL: @borrowed(
// CHECK: store volatile ptr @prustsan.frame
void borrowed(void) {
  int local;
  borrow(&local);
}
