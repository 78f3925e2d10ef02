; RUN: %opt -passes=prustsan-thread -S %s | FileCheck %s
; An operation's word is size << 8 | stores << 4 | loads << 3 | order.

; CHECK-LABEL: @load(
; CHECK: [[WORD:%.*]] = call i64 @__prustsan_load4(ptr %p, i32 2)
; CHECK: [[BITS:%.*]] = trunc i64 [[WORD]] to i32
; CHECK: bitcast i32 [[BITS]] to float
define float @load(ptr %p) {
  %value = load atomic float, ptr %p acquire, align 4
  ret float %value
}

; CHECK-LABEL: @any_update(
; CHECK: [[TOKEN:%.*]] = call ptr @__prustsan_begin_atomic(ptr %p, i64 4123)
; CHECK-NEXT: atomicrmw uinc_wrap
; CHECK-NEXT: call void @__prustsan_end_atomic(ptr %p, i64 4123, ptr [[TOKEN]])
define void @any_update(ptr %p) {
  atomicrmw uinc_wrap ptr %p, i128 1 release
  ret void
}

; CHECK-LABEL: @failed_exchange_is_a_load(
; CHECK: select i1 {{%.*}}, i64 2076, i64 2056
define void @failed_exchange_is_a_load(ptr %p) {
  cmpxchg weak ptr %p, ptr null, ptr %p acq_rel monotonic
  ret void
}

; CHECK-LABEL: @library_call(
; CHECK: call ptr @__prustsan_begin_atomic(ptr %p, i64 6163)
; CHECK-NEXT: call void @__atomic_store
define void @library_call(ptr %p, ptr %value) {
  call void @__atomic_store(i64 24, ptr %p, ptr %value, i32 3)
  ret void
}
declare void @__atomic_store(i64, ptr, ptr, i32)

; CHECK-LABEL: @signal_fence_orders_no_threads(
; CHECK-NOT: __prustsan_fence(i32 5)
; CHECK: __prustsan_fence(i32 2)
define void @signal_fence_orders_no_threads() {
  fence syncscope("singlethread") seq_cst
  fence acquire
  ret void
}
