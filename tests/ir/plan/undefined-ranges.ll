; An annotation that holds only without undefined behaviour proves no index in range.
; RUN: %opt -passes=prustsan-address -S %s | FileCheck %s

@table = internal global [32 x i32] zeroinitializer

; CHECK-LABEL: @range_metadata(
; CHECK: call void @__prustsan_out_of_bounds
define void @range_metadata(ptr %p) {
  %index = load i64, ptr %p, !range !{i64 0, i64 2}, !noundef !{}
  %element = getelementptr inbounds i32, ptr @table, i64 %index
  store i32 0, ptr %element
  ret void
}

; CHECK-LABEL: @range_parameter(
; CHECK: call void @__prustsan_out_of_bounds
define void @range_parameter(i64 range(i64 0, 2) %index) {
  ; The parameter is the index.
  %element = getelementptr inbounds i32, ptr @table, i64 %index
  store i32 0, ptr %element
  ret void
}

; CHECK-LABEL: @range_result(
; CHECK: call void @__prustsan_out_of_bounds
define void @range_result() {
  %index = call i64 @get_index()
  %element = getelementptr inbounds i32, ptr @table, i64 %index
  store i32 0, ptr %element
  ret void
}

; CHECK-LABEL: @assumption(
; CHECK: call void @__prustsan_out_of_bounds
define void @assumption(i64 %index) {
  %is_small = icmp ult i64 %index, 32
  call void @llvm.assume(i1 %is_small)
  %element = getelementptr inbounds i32, ptr @table, i64 %index
  store i32 0, ptr %element
  ret void
}

; CHECK-LABEL: @no_wrap_flag(
; CHECK: call void @__prustsan_out_of_bounds
define void @no_wrap_flag(i64 %number) {
  %masked = and i64 %number, 31
  %index = sub nuw i64 %masked, 1
  %element = getelementptr inbounds i32, ptr @table, i64 %index
  store i32 0, ptr %element
  ret void
}

; CHECK-LABEL: @zero_is_poison(
; CHECK: call void @__prustsan_out_of_bounds
define void @zero_is_poison(i32 %bits) {
  %count = call i32 @llvm.cttz.i32(i32 %bits, i1 true)
  %index = zext i32 %count to i64
  %element = getelementptr inbounds i32, ptr @table, i64 %index
  store i32 0, ptr %element
  ret void
}

; CHECK-LABEL: @float_conversion(
; CHECK: call void @__prustsan_out_of_bounds
define void @float_conversion(double %number) {
  %small = fptoui double %number to i5
  %index = zext i5 %small to i64
  %element = getelementptr inbounds i32, ptr @table, i64 %index
  store i32 0, ptr %element
  ret void
}

declare range(i64 0, 2) i64 @get_index()
