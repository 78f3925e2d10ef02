// RUN: not %opt -passes='prustsan-widen-atomics<min-bits=24>' -disable-output /dev/null 2>&1 \
// RUN:   | FileCheck %s
// RUN: not %clang -mllvm -prustsan-mode=none -mllvm -prustsan-widen-atomics=24 -c %s 2>&1 \
// RUN:   | FileCheck %s
// CHECK: error: {{.*}}prustsan-widen-atomics: min-bits is 32 or 64, not '24'
