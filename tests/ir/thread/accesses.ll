; RUN: %opt -passes=prustsan-thread -S %s | FileCheck %s
; REQUIRES: llvm >= 22

@table = constant [4 x i32] zeroinitializer

; CHECK-LABEL: @word(
; CHECK: llvm.frameaddress
; CHECK: and i64 {{%.*}}, 8796093022200
; CHECK: xor i64
; CHECK: br i1
; CHECK: call preserve_mostcc void @__prustsan_write8_preserve_most(ptr %p)
define void @word(ptr %p) {
  store i64 0, ptr %p, align 8
  ret void
}

; CHECK-LABEL: @offset_in_granule_unknown(
; CHECK: @__prustsan_test_masks
; CHECK: call preserve_mostcc void @__prustsan_read2_preserve_most(ptr %p)
define i16 @offset_in_granule_unknown(ptr %p) {
  %value = load i16, ptr %p, align 2
  ret i16 %value
}

; CHECK-LABEL: @constant_and_private_are_not_checked(
; CHECK-NOT: __prustsan
; CHECK: ret i32
define i32 @constant_and_private_are_not_checked(i64 %index) {
  %local = alloca i32
  %place = getelementptr i32, ptr @table, i64 %index
  %value = load i32, ptr %place
  store i32 %value, ptr %local
  ret i32 %value
}

; CHECK-LABEL: @write_vouches_for_reads(
; CHECK-NOT: __prustsan_read
; CHECK: __prustsan_write4
; CHECK-NOT: __prustsan_read
define i32 @write_vouches_for_reads(ptr %p) {
  %old = load i32, ptr %p
  store i32 1, ptr %p
  %new = load i32, ptr %p
  ret i32 %new
}

; CHECK-LABEL: @no_read_is_dropped_across_a_fence(
; CHECK-COUNT-2: __prustsan_read4
define void @no_read_is_dropped_across_a_fence(ptr %p) {
  load i32, ptr %p
  fence release
  load i32, ptr %p
  ret void
}

; CHECK-LABEL: @nor_across_a_callee_that_releases(
; CHECK-COUNT-2: __prustsan_write4
define void @nor_across_a_callee_that_releases(ptr %p, ptr %flag) {
  store i32 0, ptr %p
  call void @publish(ptr %flag)
  store i32 1, ptr %p
  ret void
}

define internal void @publish(ptr %flag) {
  store atomic i8 1, ptr %flag release, align 1
  ret void
}

; CHECK-LABEL: @unused_lanes_are_not_checked(
; CHECK-NOT: __prustsan_read_range
; CHECK-COUNT-2: __prustsan_read4
; CHECK-NOT: __prustsan_read
define <2 x i32> @unused_lanes_are_not_checked(ptr %p) {
  %wide = load <4 x i32>, ptr %p
  %even = shufflevector <4 x i32> %wide, <4 x i32> poison, <2 x i32> <i32 0, i32 2>
  ret <2 x i32> %even
}

; CHECK-LABEL: @masked_lanes(
; CHECK-COUNT-2: __prustsan_write8
; CHECK-NOT: __prustsan_write
define void @masked_lanes(ptr %p) {
  call void @llvm.masked.store(<4 x i64> zeroinitializer, ptr %p, <4 x i1> <i1 1, i1 0, i1 0, i1 1>)
  ret void
}

; CHECK-LABEL: @long_copy(
; CHECK: call ptr @__prustsan_memcpy(ptr %to, ptr %from, i64 %size)
define void @long_copy(ptr %to, ptr %from, i64 %size) {
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 %size, i1 false)
  ret void
}

; CHECK-LABEL: @vectors_in_a_row(
; CHECK-DAG: @__prustsan_read_range{{.*}}(ptr %p, i64 32)
; CHECK-DAG: @__prustsan_write_range{{.*}}(ptr %{{.*}}, i64 16)
define void @vectors_in_a_row(ptr %p) {
  %second = getelementptr inbounds i8, ptr %p, i64 16
  %third = getelementptr inbounds i8, ptr %p, i64 32
  %one = load <4 x i32>, ptr %p, align 4
  %other = load <4 x i32>, ptr %second, align 4
  %sum = add <4 x i32> %one, %other
  store <4 x i32> %sum, ptr %third, align 4
  ret void
}
