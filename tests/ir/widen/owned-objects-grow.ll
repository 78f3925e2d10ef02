; RUN: %opt -passes='prustsan-widen-atomics<min-bits=32>' -S %s | FileCheck %s
target triple = "x86_64-unknown-linux-gnu"

; CHECK: @own = internal global { i8, [3 x i8] } { i8 1, [3 x i8] zeroinitializer }, align 4
@own = internal global i8 1
; CHECK: @shared = internal addrspace(3) global { i16, [2 x i8] } undef, align 16
@shared = internal addrspace(3) global i16 undef, align 16
; CHECK: @in_table = internal global i8 0, section "table"{{$}}
@in_table = internal global i8 0, section "table"
; CHECK: @replaceable = weak dso_local global i8 0{{$}}
@replaceable = weak dso_local global i8 0
; CHECK: @copied_by_executables = global i8 0{{$}}
@copied_by_executables = global i8 0

define void @owned() {
; CHECK-LABEL: @owned(
; CHECK: %local = alloca [8 x i8], align 4
; CHECK-NOT: call
; CHECK: ret
  %local = alloca i8, i32 5
  atomicrmw or ptr %local, i8 1 monotonic
  atomicrmw or ptr @own, i8 1 monotonic
  atomicrmw or ptr @own, i8 2 monotonic
  atomicrmw or ptr addrspace(3) @shared, i8 1 monotonic
  ret void
}

define void @others_are_hidden(i32 %count) {
; CHECK-LABEL: @others_are_hidden(
; CHECK: @llvm.ptr.annotation.p0.p0(ptr %variable,
; CHECK: @llvm.ptr.annotation.p0.p0(ptr @in_table,
; CHECK: @llvm.ptr.annotation.p0.p0(ptr @replaceable,
; CHECK: @llvm.ptr.annotation.p0.p0(ptr @copied_by_executables,
  %variable = alloca i8, i32 %count
  atomicrmw or ptr %variable, i8 1 monotonic
  atomicrmw or ptr @in_table, i8 1 monotonic
  atomicrmw or ptr @replaceable, i8 1 monotonic
  atomicrmw or ptr @copied_by_executables, i8 1 monotonic
  ret void
}
