; Neighbours share one test of their hull, and later tests share its shadow load.
; With `optsize`, each check is one exact compare.
; RUN: %opt -passes=prustsan-address -S %s | FileCheck %s --implicit-check-not='icmp ugt i8' \
; RUN:   --implicit-check-not='load i8'

; CHECK-LABEL: @fields(
; CHECK: load i8
; CHECK: icmp ugt i8 {{.*}}, 80
; CHECK-COUNT-2: call *__prustsan_check
define void @fields(ptr %p) optsize {
  %a = getelementptr i8, ptr %p, i64 40
  %b = getelementptr i8, ptr %p, i64 8
  %v = load i64, ptr %a
  store i64 %v, ptr %b
  ret void
}

; CHECK-LABEL: @not_beyond_one_cells_reach(
; CHECK: load i8
; CHECK: icmp ugt i8 {{.*}}, 120
; CHECK: load i8
; CHECK: icmp ugt i8 {{.*}}, 120
define void @not_beyond_one_cells_reach(ptr %p) optsize {
  %far = getelementptr i8, ptr %p, i64 113
  store i64 0, ptr %p
  store i64 0, ptr %far
  ret void
}

; CHECK-LABEL: @not_across_a_call_that_may_not_return(
; CHECK: load i8
; CHECK: icmp ugt i8 [[PROBE:%.*]], 120
; CHECK: call void @__wait()
; CHECK: icmp ugt i8 [[PROBE]], 112
define void @not_across_a_call_that_may_not_return(ptr %p) optsize {
  %next = getelementptr i8, ptr %p, i64 8
  store i64 0, ptr %p
  call void @__wait()
  store i64 0, ptr %next
  ret void
}

; CHECK-LABEL: @no_shared_probe_below_its_address(
; CHECK: load i8
; CHECK: icmp ugt i8
; CHECK: load i8
; CHECK: icmp ugt i8
define void @no_shared_probe_below_its_address(ptr %p) optsize {
  store i64 0, ptr %p
  br label %next
next:
  %before = getelementptr i8, ptr %p, i64 -8
  store i64 0, ptr %before
  ret void
}

declare void @__wait() memory(none)
