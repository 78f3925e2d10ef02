; RUN: %opt -passes='prustsan-widen-atomics<min-bits=32>' -S %s | FileCheck %s

define void @poison_stays_in_the_field(ptr %p) {
; CHECK: freeze i8 poison
  atomicrmw or ptr %p, i8 poison monotonic
  ret void
}

define void @misaligned_but_inside_the_word(ptr align 4 %word) {
; CHECK: atomicrmw or ptr {{%.*}}, i32 256 monotonic, align 4
  %p = getelementptr i8, ptr %word, i64 1
  atomicrmw or ptr %p, i16 1 monotonic, align 1
  ret void
}

define void @unreachable_cycle() {
; CHECK-LABEL: @unreachable_cycle(
; CHECK-NOT: atomicrmw
  ret void
dead:
  %a = getelementptr i8, ptr %b, i64 1
  %b = getelementptr i8, ptr %a, i64 1
  atomicrmw add ptr %a, i8 1 monotonic
  br label %dead
}
