; RUN: %opt -passes='prustsan-widen-atomics<min-bits=32>' -S %s \
; RUN:   | FileCheck %s --implicit-check-not=cmpxchg

define i8 @or(ptr %p, i8 %v) {
; CHECK-LABEL: @or(
; CHECK: [[WORD:%.*]] = call ptr @llvm.ptrmask.p0.i64(ptr {{%.*}}, i64 -4)
; CHECK: [[OFFSET:%.*]] = and i32 {{%.*}}, 3
; CHECK: [[SHIFT:%.*]] = shl i32 [[OFFSET]], 3
; CHECK: [[OPERAND:%.*]] = shl i32 {{%.*}}, [[SHIFT]]
; CHECK: [[OLD:%.*]] = atomicrmw or ptr [[WORD]], i32 [[OPERAND]] acquire, align 4
; CHECK: lshr i32 [[OLD]], [[SHIFT]]
  %old = atomicrmw or ptr %p, i8 %v acquire
  ret i8 %old
}

define void @known_offsets(ptr align 4 %word) {
; CHECK-LABEL: @known_offsets(
; CHECK-NOT: ptrmask
; CHECK: atomicrmw and ptr {{%.*}}, i32 -61441
; CHECK: atomicrmw xor ptr {{%.*}}, i32 65536
; CHECK: atomicrmw and ptr {{%.*}}, i32 -65281
; CHECK: atomicrmw or ptr {{%.*}}, i32 65280
; CHECK: atomicrmw add ptr {{%.*}}, i32 196608
  %second = getelementptr i8, ptr %word, i64 1
  %upper = getelementptr i8, ptr %word, i64 2
  atomicrmw and ptr %second, i8 15 monotonic
  atomicrmw xor ptr %upper, i16 1 monotonic
  atomicrmw xchg ptr %second, i8 0 monotonic
  atomicrmw xchg ptr %second, i8 -1 monotonic
  atomicrmw add ptr %upper, i16 3 monotonic
  ret void
}
