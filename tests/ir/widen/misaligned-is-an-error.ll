; RUN: not %opt -passes='prustsan-widen-atomics<min-bits=32>' -disable-output %s 2>&1 | FileCheck %s

; CHECK: error: {{.*}} in function packed {{.*}} cannot widen this 16-bit atomic: it is aligned to 1 of its 2 bytes, and may cross a 32-bit word
define void @packed(ptr %p) {
  atomicrmw add ptr %p, i16 1 monotonic, align 1
  ret void
}
