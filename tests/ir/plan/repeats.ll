; An access needs no test if one to the same bytes dominates it, with no barrier between.
; With `optsize`, each check is one exact compare.
; RUN: %opt -passes=prustsan-address -S %s | FileCheck %s --implicit-check-not='icmp ugt i8'

; CHECK-LABEL: @dropped_across_blocks(
; CHECK: icmp ugt i8 {{.*}}, 120
define void @dropped_across_blocks(ptr %p, i1 %c) optsize {
  %v = load i64, ptr %p
  br i1 %c, label %then, label %end
then:
  %high = getelementptr i8, ptr %p, i64 4
  store i32 0, ptr %high
  br label %end
end:
  store i64 %v, ptr %p
  ret void
}

; CHECK-LABEL: @kept_after_one_arm(
; CHECK-COUNT-2: icmp ugt i8
define void @kept_after_one_arm(ptr %p, i1 %c) optsize {
  br i1 %c, label %then, label %end
then:
  store i32 0, ptr %p
  br label %end
end:
  store i32 1, ptr %p
  ret void
}

; CHECK-LABEL: @kept_when_wider(
; CHECK: icmp ugt i8 [[PROBE:%.*]], 124
; CHECK: icmp ugt i8 [[PROBE]], 120
define void @kept_when_wider(ptr %p) optsize {
  store i32 0, ptr %p
  br label %next
next:
  store i64 1, ptr %p
  ret void
}

; CHECK-LABEL: @kept_in_the_gap_of_a_merge(
; CHECK: icmp ugt i8 {{.*}}, 111
; CHECK: icmp ugt i8 {{.*}}, 119
define void @kept_in_the_gap_of_a_merge(ptr %p) optsize {
  %gap = getelementptr i8, ptr %p, i64 8
  %far = getelementptr i8, ptr %p, i64 16
  store i8 0, ptr %p
  store i8 0, ptr %far
  br label %next
next:
  store i8 1, ptr %gap
  ret void
}

; CHECK-LABEL: @kept_when_a_later_iteration_follows_a_call(
; CHECK-COUNT-2: icmp ugt i8
define void @kept_when_a_later_iteration_follows_a_call(ptr %p) optsize {
  store i32 0, ptr %p
  br label %loop
loop:
  store i32 1, ptr %p
  %again = call i1 @unknown()
  br i1 %again, label %loop, label %end
end:
  ret void
}

declare i1 @unknown()
