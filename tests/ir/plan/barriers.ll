; What ends a check's validity. Each function stores to one place before and after something.
; With `optsize`, each check is one exact compare.
; RUN: %opt -passes=prustsan-address -S %s | FileCheck %s --implicit-check-not='icmp ugt i8'

; CHECK-LABEL: @survives_a_harmless_callee(
; CHECK-COUNT-1: icmp ugt i8
define void @survives_a_harmless_callee(ptr %p) optsize {
  store i32 0, ptr %p
  call void @harmless()
  store i32 1, ptr %p
  ret void
}

; CHECK-LABEL: @survives_a_simple_library_function(
; CHECK-COUNT-1: icmp ugt i8
define void @survives_a_simple_library_function(ptr %p) optsize {
  store i32 0, ptr %p
  call i64 @strlen(ptr %p)
  store i32 1, ptr %p
  ret void
}

; CHECK-LABEL: @survives_assembly_that_touches_no_memory(
; CHECK-COUNT-1: icmp ugt i8
define void @survives_assembly_that_touches_no_memory(ptr %p) optsize {
  store i32 0, ptr %p
  call void asm sideeffect ".p2align 4", "~{flags}"()
  store i32 1, ptr %p
  ret void
}

; CHECK-LABEL: @ends_at_an_unknown_callee(
; CHECK-COUNT-2: icmp ugt i8
define void @ends_at_an_unknown_callee(ptr %p) optsize {
  store i32 0, ptr %p
  call void @free(ptr null)
  store i32 1, ptr %p
  ret void
}

; CHECK-LABEL: @ends_at_a_callee_that_frees_indirectly(
; CHECK-COUNT-2: icmp ugt i8
define void @ends_at_a_callee_that_frees_indirectly(ptr %p) optsize {
  store i32 0, ptr %p
  call void @outer()
  store i32 1, ptr %p
  ret void
}

; CHECK-LABEL: @ends_at_a_replaceable_callee(
; CHECK-COUNT-2: icmp ugt i8
define void @ends_at_a_replaceable_callee(ptr %p) optsize {
  store i32 0, ptr %p
  call void @replaceable()
  store i32 1, ptr %p
  ret void
}

; CHECK-LABEL: @ends_at_a_library_function_that_may_call_back(
; CHECK-COUNT-2: icmp ugt i8
define void @ends_at_a_library_function_that_may_call_back(ptr %p) optsize {
  store i32 0, ptr %p
  call i32 @fclose(ptr null)
  store i32 1, ptr %p
  ret void
}

; CHECK-LABEL: @ends_at_inline_assembly(
; CHECK-COUNT-2: icmp ugt i8
define void @ends_at_inline_assembly(ptr %p) optsize {
  store i32 0, ptr %p
  call void asm sideeffect "", "~{memory}"()
  store i32 1, ptr %p
  ret void
}

; CHECK-LABEL: @ends_at_an_atomic_load(
; CHECK-COUNT-2: icmp ugt i8
define void @ends_at_an_atomic_load(ptr %p) optsize {
  store i32 0, ptr %p
  load atomic i32, ptr @flag monotonic, align 4
  store i32 1, ptr %p
  ret void
}

; CHECK-LABEL: @ends_at_a_volatile_load(
; CHECK-COUNT-2: icmp ugt i8
define void @ends_at_a_volatile_load(ptr %p) optsize {
  store i32 0, ptr %p
  load volatile i32, ptr @flag
  store i32 1, ptr %p
  ret void
}

; CHECK-LABEL: @ends_at_a_fence(
; CHECK-COUNT-2: icmp ugt i8
define void @ends_at_a_fence(ptr %p) optsize {
  store i32 0, ptr %p
  fence acquire
  store i32 1, ptr %p
  ret void
}

; CHECK-LABEL: @ends_at_a_naked_callee(
; CHECK-COUNT-2: icmp ugt i8
define void @ends_at_a_naked_callee(ptr %p) optsize {
  store i32 0, ptr %p
  call void @naked()
  store i32 1, ptr %p
  ret void
}

; CHECK-LABEL: @ends_at_a_preemptible_callee(
; CHECK-COUNT-2: icmp ugt i8
define void @ends_at_a_preemptible_callee(ptr %p) optsize {
  store i32 0, ptr %p
  call void @preemptible()
  store i32 1, ptr %p
  ret void
}

; CHECK-LABEL: @ends_at_a_callee_declared_pure(
; CHECK-COUNT-2: icmp ugt i8
define void @ends_at_a_callee_declared_pure(ptr %p) optsize {
  store i32 0, ptr %p
  call void @declared_pure()
  store i32 1, ptr %p
  ret void
}

; CHECK-LABEL: @ends_at_assembly_that_calls(
; CHECK-COUNT-2: icmp ugt i8
define void @ends_at_assembly_that_calls(ptr %p) optsize {
  store i32 0, ptr %p
  call void asm sideeffect "call yield", "~{flags}"()
  store i32 1, ptr %p
  ret void
}

; CHECK-LABEL: @ends_at_a_recursive_callee(
; CHECK-COUNT-2: icmp ugt i8
define void @ends_at_a_recursive_callee(ptr %p) optsize {
  store i32 0, ptr %p
  call void @recursive(i1 true)
  store i32 1, ptr %p
  ret void
}

; CHECK-LABEL: @ends_at_a_loop(
; CHECK-COUNT-2: icmp ugt i8
define void @ends_at_a_loop(ptr %p) optsize {
  store i32 0, ptr %p
  br label %loop
loop:
  br i1 false, label %loop, label %exit
exit:
  store i32 1, ptr %p
  ret void
}

define dso_local void @naked() naked {
  unreachable
}

define void @preemptible() optsize {
  ret void
}

declare void @declared_pure() nofree willreturn memory(read)

define dso_local void @harmless() optsize {
  ret void
}

define dso_local void @recursive(i1 %again) optsize {
  br i1 %again, label %recurse, label %end
recurse:
  call void @recursive(i1 false)
  br label %end
end:
  ret void
}

define dso_local void @outer() optsize {
  call void @inner()
  ret void
}

define dso_local void @inner() optsize {
  call void @free(ptr null)
  ret void
}

define weak void @replaceable() optsize {
  ret void
}

@flag = global i32 0
declare void @free(ptr)
declare i64 @strlen(ptr) nofree willreturn
declare i32 @fclose(ptr) nofree
