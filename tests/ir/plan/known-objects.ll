; Accesses to objects of known size: no test, a bounds compare, the shadow, or both.
; With `optsize`, each check is one exact compare.
; RUN: %opt -passes=prustsan-address -S %s | FileCheck %s \
; RUN:   --implicit-check-not='icmp ugt i8' --implicit-check-not='call void @__prustsan_out_of_bounds'
; REQUIRES: llvm >= 22

@open = dso_local global [16 x i32] zeroinitializer
@other = dso_local global [2 x i32] zeroinitializer
@sealed = internal global [16 x i32] zeroinitializer
@table = dso_local constant [16 x i32] zeroinitializer
@late = dso_local global i32 0, sanitize_address_dyninit
@elsewhere = external global [16 x i32]
@replaceable = weak dso_local global [16 x i32] zeroinitializer
@entry = dso_local global [16 x i32] zeroinitializer, section "entries"

; CHECK-LABEL: @last_element(
define i32 @last_element(i64 %i, i1 %c) optsize {
  %p = getelementptr i32, ptr @open, i64 15
  %v = load i32, ptr %p
  ret i32 %v
}

; CHECK-LABEL: @past_the_end(
; CHECK: icmp ugt i8
; CHECK: call void @__prustsan_out_of_bounds
define i32 @past_the_end(i64 %i, i1 %c) optsize {
  %p = getelementptr i32, ptr @open, i64 16
  %v = load i32, ptr %p
  ret i32 %v
}

; CHECK-LABEL: @initialized_at_run_time(
; CHECK: icmp ugt i8
define i32 @initialized_at_run_time(i64 %i, i1 %c) optsize {
  %p = getelementptr i32, ptr @late, i64 0
  %v = load i32, ptr %p
  ret i32 %v
}

; CHECK-LABEL: @defined_elsewhere(
; CHECK: icmp ugt i8
define i32 @defined_elsewhere(i64 %i, i1 %c) optsize {
  %p = getelementptr i32, ptr @elsewhere, i64 1
  %v = load i32, ptr %p
  ret i32 %v
}

; CHECK-LABEL: @may_be_replaced(
; CHECK: icmp ugt i8
define i32 @may_be_replaced(i64 %i, i1 %c) optsize {
  %p = getelementptr i32, ptr @replaceable, i64 %i
  %v = load i32, ptr %p
  ret i32 %v
}

; CHECK-LABEL: @in_a_named_section(
; CHECK: icmp ugt i8
define i32 @in_a_named_section(i64 %i, i1 %c) optsize {
  %p = getelementptr i32, ptr @entry, i64 %i
  %v = load i32, ptr %p
  ret i32 %v
}

; CHECK-LABEL: @either_of_two(
define i32 @either_of_two(i64 %i, i1 %c) optsize {
  %o = select i1 %c, ptr @open, ptr @other
  %p = getelementptr i32, ptr %o, i64 1
  %v = load i32, ptr %p
  ret i32 %v
}

; CHECK-LABEL: @too_far_for_one_of_two(
; CHECK: icmp ugt i8
define i32 @too_far_for_one_of_two(i64 %i, i1 %c) optsize {
  %o = select i1 %c, ptr @open, ptr @other
  %p = getelementptr i32, ptr %o, i64 2
  %v = load i32, ptr %p
  ret i32 %v
}

; CHECK-LABEL: @through_a_phi(
define i32 @through_a_phi(i64 %i, i1 %c) optsize {
  br i1 %c, label %then, label %end
then:
  br label %end
end:
  %o = phi ptr [ @open, %0 ], [ @other, %then ]
  %p = getelementptr i32, ptr %o, i64 1
  %v = load i32, ptr %p
  ret i32 %v
}

; CHECK-LABEL: @through_a_phi_that_advances(
; CHECK: icmp ugt i8
define i32 @through_a_phi_that_advances(i64 %i, i1 %c) optsize {
  br label %loop
loop:
  %p = phi ptr [ @open, %0 ], [ %next, %loop ]
  %next = getelementptr i32, ptr %p, i64 1
  br i1 %c, label %loop, label %end
end:
  %v = load i32, ptr %p
  ret i32 %v
}

; CHECK-LABEL: @masked_index(
define i32 @masked_index(i64 %i, i1 %c) optsize {
  %m = and i64 %i, 15
  %p = getelementptr i32, ptr @table, i64 %m
  %v = load i32, ptr %p
  ret i32 %v
}

; CHECK-LABEL: @mask_too_wide(
; CHECK: call void @__prustsan_out_of_bounds
define i32 @mask_too_wide(i64 %i, i1 %c) optsize {
  %m = and i64 %i, 31
  %p = getelementptr i32, ptr @table, i64 %m
  %v = load i32, ptr %p
  ret i32 %v
}

; CHECK-LABEL: @nothing_can_poison_it(
; CHECK: call void @__prustsan_out_of_bounds
define i32 @nothing_can_poison_it(i64 %i, i1 %c) optsize {
  %p = getelementptr i32, ptr @sealed, i64 %i
  %v = load i32, ptr %p
  ret i32 %v
}

; CHECK-LABEL: @may_be_poisoned(
; CHECK: icmp ugt i8
; CHECK: call void @__prustsan_out_of_bounds
define i32 @may_be_poisoned(i64 %i, i1 %c) optsize {
  %p = getelementptr i32, ptr @open, i64 %i
  %v = load i32, ptr %p
  ret i32 %v
}

; CHECK-LABEL: @private_local(
; CHECK: call void @__prustsan_out_of_bounds
define i32 @private_local(i64 %i, i1 %c) optsize {
  %a = alloca [4 x i32]
  %p = getelementptr i32, ptr %a, i64 %i
  %v = load i32, ptr %p
  ret i32 %v
}

; CHECK-LABEL: @local_out_of_scope(
; CHECK: icmp ugt i8
define i32 @local_out_of_scope(i64 %i, i1 %c) optsize {
  %p = alloca i32
  call void @llvm.lifetime.start.p0(ptr %p)
  store volatile i32 0, ptr %p
  call void @llvm.lifetime.end.p0(ptr %p)
  %v = load i32, ptr %p
  ret i32 %v
}

; CHECK-LABEL: @fresh_block(
; CHECK: icmp ugt i8
; CHECK: call void @__prustsan_out_of_bounds
define i32 @fresh_block(i64 %i, i1 %c) optsize {
  %a = call ptr @malloc(i64 40)
  %p = getelementptr i32, ptr %a, i64 %i
  %v = load i32, ptr %p
  ret i32 %v
}

declare ptr @malloc(i64)
