// Only a local whose address escapes gets a frame, and only one that may be kept gets a ring's.
// RUN: %clang -O1 -fsanitize=address -S -emit-llvm %s -o - | FileCheck %s \
// RUN:   --implicit-check-not='store volatile ptr @prustsan.frame' --implicit-check-not='call {{.*}}take_frame'

void keep(int *);
__attribute__((noinline)) static void set_second(int *p, int v) { p[1] = v; }

// CHECK-LABEL: @indexed(
int indexed(int i) {
  int local[4] = {0};
  local[i] = i;
  return local[i / 2];
}

// CHECK-LABEL: @callee_stays_inside(
int callee_stays_inside(int v) {
  int local[2];
  set_second(local, v);
  return local[1];
}

// CHECK-LABEL: @callee_goes_outside(
// CHECK: store volatile ptr @prustsan.frame
int callee_goes_outside(int v) {
  int local[2];
  set_second(local + 1, v);
  return local[1];
}

// CHECK-LABEL: @kept(
// CHECK: store volatile ptr @prustsan.frame
// CHECK: call {{.*}}take_frame
void kept(void) {
  int local;
  keep(&local);
}
