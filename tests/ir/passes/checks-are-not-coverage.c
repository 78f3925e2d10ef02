// The fuzzer's coverage has one counter here, however many branches the checks add.
// RUN: %clang -O1 -fsanitize=address,fuzzer-no-link -S -emit-llvm %s -o - | FileCheck %s

// CHECK: @__sancov_gen_ = private global [1 x i8]
// CHECK-COUNT-2: call *__prustsan_check
int chase(int **p) { return **p; }
