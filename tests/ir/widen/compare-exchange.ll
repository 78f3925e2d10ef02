; RUN: %opt -passes='prustsan-widen-atomics<min-bits=32>' -S %s | FileCheck %s

define { i8, i1 } @strong_retries_if_the_field_matched(ptr align 4 %p) {
; CHECK-LABEL: @strong_retries_if_the_field_matched(
; CHECK: br label %[[ROUND:.*]]
; CHECK: [[PAIR:%.*]] = cmpxchg ptr {{%.*}}, i32 {{%.*}}, i32 {{%.*}} release acquire, align 4
; CHECK: [[FOUND:%.*]] = extractvalue { i32, i1 } [[PAIR]], 0
; CHECK: [[FIELD:%.*]] = and i32 [[FOUND]], 255
; CHECK: [[MATCHED:%.*]] = icmp eq i32 [[FIELD]], 7
; CHECK: br i1 [[MATCHED]], label %[[ROUND]],
  %pair = cmpxchg ptr %p, i8 7, i8 9 release acquire
  ret { i8, i1 } %pair
}

define { i8, i1 } @weak_tries_once(ptr %p) {
; CHECK-LABEL: @weak_tries_once(
; CHECK-NOT: br
; CHECK: cmpxchg weak ptr {{%.*}}, i32
; CHECK-NOT: br
; CHECK: ret
  %pair = cmpxchg weak ptr %p, i8 7, i8 9 seq_cst seq_cst
  ret { i8, i1 } %pair
}
