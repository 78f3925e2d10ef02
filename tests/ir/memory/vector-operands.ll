; Each enabled lane is checked exactly, once a filter has failed.
; RUN: %opt -passes='prustsan-address' -S %s | FileCheck %s --implicit-check-not='call *__prustsan_check'
; RUN: %opt -passes='prustsan-hwaddress,verify' -disable-output %s
; REQUIRES: llvm >= 22

; CHECK-LABEL: @constant_mask(
; CHECK: icmp ugt i8 {{.*}}, 112
; CHECK-COUNT-2: call *__prustsan_check
define void @constant_mask(ptr %p) {
  call void @llvm.masked.store(<4 x i32> zeroinitializer, ptr %p, <4 x i1> <i1 1, i1 0, i1 1, i1 0>)
  ret void
}

; CHECK-LABEL: @gather(
; CHECK-COUNT-2: icmp ugt i8 {{.*}}, 120
; CHECK-COUNT-2: call *__prustsan_check
define void @gather(<2 x ptr> %p, <2 x i1> %m) {
  call <2 x i64> @llvm.masked.gather(<2 x ptr> %p, <2 x i1> %m, <2 x i64> poison)
  ret void
}

; CHECK-LABEL: @compress(
; CHECK: @llvm.ctpop.i8
; CHECK: call *__prustsan_check
define void @compress(ptr %p, <8 x i1> %m) {
  call void @llvm.masked.compressstore(<8 x i16> zeroinitializer, ptr %p, <8 x i1> %m)
  ret void
}

; CHECK-LABEL: @explicit_length(
; CHECK: icmp ugt i32 %n, 1
; CHECK-COUNT-2: call *__prustsan_check
define void @explicit_length(ptr %p, i32 %n) {
  call <2 x i32> @llvm.vp.load(ptr %p, <2 x i1> splat (i1 1), i32 %n)
  ret void
}

; CHECK-LABEL: @strided(
; CHECK: getelementptr i8, ptr %p, i64 %stride
; CHECK-COUNT-2: call *__prustsan_check
define void @strided(ptr %p, i64 %stride) {
  call void @llvm.experimental.vp.strided.store(<2 x i32> zeroinitializer, ptr %p, i64 %stride, <2 x i1> splat (i1 1), i32 2)
  ret void
}

; CHECK-LABEL: @fewer_indices_than_lanes(
; CHECK-COUNT-2: icmp ugt i8 {{.*}}, 124
; CHECK-COUNT-2: call *__prustsan_check
define void @fewer_indices_than_lanes(ptr %p, <2 x i64> %i, <4 x i32> %m) {
  call <4 x i32> @llvm.x86.avx2.gather.q.d(<4 x i32> zeroinitializer, ptr %p, <2 x i64> %i, <4 x i32> %m, i8 4)
  ret void
}

; CHECK-LABEL: @scatter(
; CHECK-COUNT-2: icmp ugt i8 {{.*}}, 120
; CHECK-COUNT-2: call *__prustsan_check
define void @scatter(ptr %p, <2 x i64> %i, <2 x i1> %m) {
  call void @llvm.x86.avx512.mask.scatterdiv2.di(ptr %p, <2 x i1> %m, <2 x i64> %i, <2 x i64> %i, i32 8)
  ret void
}

; CHECK-LABEL: @truncating_store(
; CHECK: icmp ugt i8 {{.*}}, 124
; CHECK-COUNT-2: call *__prustsan_check
define void @truncating_store(ptr %p, i8 %m) {
  call void @llvm.x86.avx512.mask.pmov.qw.mem.128(ptr %p, <2 x i64> zeroinitializer, i8 %m)
  ret void
}

; CHECK-LABEL: @other_address_space(
define void @other_address_space(ptr addrspace(256) %p) {
  store i32 0, ptr addrspace(256) %p
  ret void
}
