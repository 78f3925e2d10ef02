; RUN: opt -S %s > %t
; RUN: %opt -passes='prustsan-widen-atomics<min-bits=32>' -S %s | diff %t -

@byte = internal global i8 0

define void @loads_stores_and_words(ptr %p) {
  %v = load atomic i8, ptr @byte acquire, align 1
  store atomic i16 1, ptr %p release, align 2
  atomicrmw add ptr %p, i32 1 seq_cst
  atomicrmw fadd ptr %p, float 1.0 seq_cst
  cmpxchg ptr %p, i64 0, i64 1 seq_cst seq_cst
  ret void
}
