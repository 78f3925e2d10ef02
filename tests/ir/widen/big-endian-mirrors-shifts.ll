; RUN: %opt -passes='prustsan-widen-atomics<min-bits=64>' -S %s | FileCheck %s
target datalayout = "E"

define void @f(ptr %p) {
; CHECK: atomicrmw or ptr {{%.*}}, i64 72057594037927936 monotonic, align 8
  atomicrmw or ptr %p, i8 1 monotonic, align 8
; CHECK: [[OFFSET:%.*]] = and i64 {{%.*}}, 7
; CHECK: sub i64 6, [[OFFSET]]
  atomicrmw or ptr %p, i16 1 monotonic
  ret void
}
