; RUN: %opt -passes='prustsan-widen-atomics<min-bits=64>' -S %s | FileCheck %s
target datalayout = "p3:32:32-p7:160:256:256:32"

define void @f(ptr addrspace(3) %short, ptr addrspace(7) %fat) {
; CHECK: call ptr addrspace(3) @llvm.ptrmask.p3.i32(ptr addrspace(3) {{%.*}}, i32 -8)
; CHECK: atomicrmw or ptr addrspace(3) {{%.*}}, i64
  atomicrmw or ptr addrspace(3) %short, i8 1 monotonic
; CHECK: call ptr addrspace(7) @llvm.ptrmask.p7.i32(ptr addrspace(7) {{%.*}}, i32 -8)
  atomicrmw or ptr addrspace(7) %fat, i8 1 monotonic
; CHECK: cmpxchg weak ptr addrspace(3) {{%.*}}, i64
; CHECK: inttoptr i32 {{%.*}} to ptr addrspace(3)
  atomicrmw xchg ptr addrspace(3) %short, ptr addrspace(3) null monotonic
  ret void
}
