// At -O0 a test and its call are one assembly statement, since a value that crosses a branch is spilled.
// RUN: %clang -O0 -fsanitize=address -S -emit-llvm %s -o - | FileCheck %s
// RUN: %clang -O0 -fsanitize=hwaddress -S -emit-llvm %s -o - | FileCheck %s
// RUN: %clang -O0 -fsanitize=thread -S -emit-llvm %s -o - | FileCheck %s

// CHECK-LABEL: @copy(
// CHECK-NOT: br {{i1|label}}
// CHECK: asm sideeffect {{.*}}call *__prustsan_{{check_pushed|read4}}
// CHECK-NOT: br {{i1|label}}
// CHECK: asm sideeffect {{.*}}call *__prustsan_{{check_pushed|write8}}
// CHECK-NOT: br {{i1|label}}
// CHECK: ret void
void copy(long *to, int *from) { *to = *from; }
