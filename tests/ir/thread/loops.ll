; RUN: %opt -passes=prustsan-thread -S %s | FileCheck %s

; CHECK-LABEL: @dense(
; CHECK: __prustsan_write_range
; CHECK: loop:
; CHECK-NOT: __prustsan
; CHECK: ret void
define void @dense(ptr %p, i64 %count) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %place = getelementptr inbounds i32, ptr %p, i64 %i
  load i32, ptr %place
  store i32 0, ptr %place
  br label %latch
latch:
  %next = add nuw nsw i64 %i, 1
  %more = icmp ult i64 %next, %count
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; CHECK-LABEL: @column(
; CHECK: __prustsan_write_strided(ptr %p, i64 4, i64 400,
; CHECK-NOT: __prustsan_write
; CHECK: ret void
define void @column(ptr %p, i64 %count) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %place = getelementptr inbounds [100 x i32], ptr %p, i64 %i
  store i32 0, ptr %place
  br label %latch
latch:
  %next = add nuw nsw i64 %i, 1
  %more = icmp ult i64 %next, %count
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; CHECK-LABEL: @gaps_are_not_hoisted(
; CHECK-NOT: __prustsan_write_range
; CHECK: __prustsan_write4
define void @gaps_are_not_hoisted(ptr %p, i64 %count) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %place = getelementptr inbounds i64, ptr %p, i64 %i
  store i32 0, ptr %place
  br label %latch
latch:
  %next = add nuw nsw i64 %i, 1
  %more = icmp ult i64 %next, %count
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; CHECK-LABEL: @nor_a_conditional_access(
; CHECK-NOT: __prustsan_write_range
; CHECK: __prustsan_write4
define void @nor_a_conditional_access(ptr %p, i64 %count) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %place = getelementptr inbounds i32, ptr %p, i64 %i
  %odd = trunc i64 %i to i1
  br i1 %odd, label %then, label %latch
then:
  store i32 0, ptr %place
  br label %latch
latch:
  %next = add nuw nsw i64 %i, 1
  %more = icmp ult i64 %next, %count
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; CHECK-LABEL: @nor_with_an_early_exit(
; CHECK-NOT: __prustsan_write_range
; CHECK: __prustsan_write4
define void @nor_with_an_early_exit(ptr %p, i64 %count) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %place = getelementptr inbounds i32, ptr %p, i64 %i
  %old = load i32, ptr %place
  store i32 0, ptr %place
  %stop = trunc i32 %old to i1
  br i1 %stop, label %exit, label %latch
latch:
  %next = add nuw nsw i64 %i, 1
  %more = icmp ult i64 %next, %count
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; CHECK-LABEL: @nor_across_an_acquire(
; CHECK-NOT: __prustsan_write_range
; CHECK: __prustsan_write4
define void @nor_across_an_acquire(ptr %p, i64 %count) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %place = getelementptr inbounds i32, ptr %p, i64 %i
  fence acquire
  store i32 0, ptr %place
  br label %latch
latch:
  %next = add nuw nsw i64 %i, 1
  %more = icmp ult i64 %next, %count
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; CHECK-LABEL: @one_side_of_a_long_copy(
; CHECK: __prustsan_write_range
; CHECK: loop:
; CHECK: __prustsan_memcpy
define void @one_side_of_a_long_copy(ptr %p, ptr %sources, i64 %count) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %to = getelementptr inbounds [128 x i8], ptr %p, i64 %i
  %place = getelementptr inbounds ptr, ptr %sources, i64 %i
  %from = load ptr, ptr %place
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 128, i1 false)
  %next = add nuw nsw i64 %i, 1
  %more = icmp ult i64 %next, %count
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; With `%first` zero the loop never ends, whatever `nuw` claims, so the checked copy runs.
; CHECK-LABEL: @wrapping_count_is_guarded(
; CHECK: br i1 {{.*}}, !prof
; CHECK: __prustsan_write_range
; CHECK: ret void
; CHECK: __prustsan_write4
define void @wrapping_count_is_guarded(ptr %p, i64 %first, i64 %last) mustprogress {
entry:
  br label %loop
loop:
  %i = phi i64 [ %last, %entry ], [ %next, %loop ]
  %element = getelementptr inbounds nuw i32, ptr %p, i64 %i
  store i32 0, ptr %element
  %next = sub nuw i64 %i, 1
  %more = icmp uge i64 %next, %first
  br i1 %more, label %loop, label %exit
exit:
  ret void
}
