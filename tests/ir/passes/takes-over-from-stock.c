// No stock pass runs, at any level, and the plugin instruments once.
// RUN: for mode in address hwaddress; do for flags in -O0 -O2 '-O2 -flto=thin' '-O2 -flto -ffat-lto-objects'; do \
// RUN:   %clang -fsanitize=$mode $flags -S -emit-llvm %s -o - | grep -v embedded.object | FileCheck %s \
// RUN:     --implicit-check-not='{{asan[._]}}' --implicit-check-not=+tagged-globals --implicit-check-not='call {{.*}}__prustsan_check'; \
// RUN: done; done

// CHECK-LABEL: define {{.*}}@checked(
// CHECK: call {{.*}}__prustsan_check
int checked(int *p) { return *p; }

// CHECK-LABEL: define {{.*}}@excluded(
__attribute__((no_sanitize("address", "hwaddress"))) int excluded(int *p) { return *p; }
