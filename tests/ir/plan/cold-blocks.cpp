// A block that only handles a failure calls the runtime without an inline test.
// RUN: %clang -O1 -fsanitize=address -S -emit-llvm %s -o - | FileCheck %s --check-prefixes=CHECK,ADDRESS
// RUN: %clang -O1 -fsanitize=thread -S -emit-llvm %s -o - | FileCheck %s --check-prefixes=CHECK,THREAD

extern "C" {
[[noreturn]] void fail(long);
void may_throw();

// CHECK-LABEL: @before_failure(
// CHECK-NOT: icmp {{ugt i8|ne i64}}
// ADDRESS: __prustsan_check_pushed
// THREAD: @__prustsan_read8(
void before_failure(long *code, bool has_failed) {
  if (has_failed)
    fail(*code);
}

// CHECK-LABEL: @in_handler(
// CHECK-NOT: icmp {{ugt i8|ne i64}}
// ADDRESS: __prustsan_check_pushed
// THREAD: @__prustsan_write8(
void in_handler(long *status) {
  try {
    may_throw();
  } catch (...) {
    *status = 1;
  }
}

// CHECK-LABEL: @not_if_no_path_returns(
// CHECK: icmp {{ugt i8|ne i64}}
void not_if_no_path_returns(long *code) { fail(*code); }
}
