; Hwaddress mode untags a base once. Accesses go through the result, and pointers keep their tags.
; RUN: %opt -passes=prustsan-hwaddress -S %s | FileCheck %s

; CHECK-LABEL: @link(
; CHECK: [[ADDRESS:%.*]] = sub i64
; CHECK: [[BASE:%.*]] = inttoptr i64 [[ADDRESS]]
; CHECK: icmp ugt i16 {{.*}}, 112
; CHECK: store ptr %node, ptr [[BASE]]
; CHECK: [[FIELD:%.*]] = getelementptr i8, ptr [[BASE]], i64 8
; CHECK: store i64 0, ptr [[FIELD]]
; CHECK: ret ptr %field
define ptr @link(ptr %node) {
  %field = getelementptr i8, ptr %node, i64 8
  store ptr %node, ptr %node
  store i64 0, ptr %field
  ret ptr %field
}

; A lookup on the array serves every element. If its tag was a wrong guess, the element keeps its own.
; CHECK-LABEL: @follow(
; CHECK: lshr i64 {{.*}}, 36
; CHECK: loop:
; CHECK-NOT: lshr i64 {{.*}}, 36
; CHECK: [[CHOSEN:%.*]] = phi ptr [ {{.*}} ], [ %element,
; CHECK: load i64, ptr [[CHOSEN]]
define void @follow(ptr %array) {
  br label %loop
loop:
  %index = phi i64 [ 0, %0 ], [ %next, %loop ]
  %element = getelementptr i64, ptr %array, i64 %index
  %next = load i64, ptr %element
  br label %loop
}

; libc's memmove would find an untagged pointer bad.
; CHECK-LABEL: @bulk(
; CHECK: call void @llvm.memset.inline.p0.i64(ptr %{{[0-9]+}},
; CHECK: call void @llvm.memmove.p0.p0.i64(ptr %to, ptr %from,
define void @bulk(ptr %to, ptr %from) {
  call void @llvm.memset.p0.i64(ptr %to, i8 0, i64 100, i1 false)
  call void @llvm.memmove.p0.p0.i64(ptr %to, ptr %from, i64 100, i1 false)
  ret void
}

!llvm.module.flags = !{!0}
!0 = !{i32 8, !"PIC Level", i32 2}
