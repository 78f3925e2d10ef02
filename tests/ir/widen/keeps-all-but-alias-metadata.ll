; RUN: %opt -passes='prustsan-widen-atomics<min-bits=32>' -S %s \
; RUN:   | FileCheck %s --implicit-check-not='!tbaa' --implicit-check-not='!noalias'

define void @f(ptr %p, half %v) strictfp !dbg !3 {
; CHECK: load atomic volatile i32, ptr {{%.*}} syncscope("agent") monotonic, align 4, !dbg [[PLACE:![0-9]+]]
; CHECK: @llvm.experimental.constrained.fadd.f16
; CHECK: cmpxchg weak volatile ptr {{.*}} syncscope("agent") acq_rel monotonic, align 4, !dbg [[PLACE]], !custom
  atomicrmw volatile fadd ptr %p, half %v syncscope("agent") acq_rel, !dbg !4, !tbaa !5, !noalias !{}, !custom !{}
; CHECK: atomicrmw volatile xor ptr {{.*}} syncscope("singlethread") release, align 4, !dbg [[PLACE]]
  atomicrmw volatile xor ptr %p, i8 1 syncscope("singlethread") release, !dbg !4, !tbaa !5
  ret void
}
; CHECK: [[PLACE]] = !DILocation(line: 7,

!llvm.module.flags = !{!0}
!llvm.dbg.cu = !{!1}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_C, file: !2, emissionKind: LineTablesOnly)
!2 = !DIFile(filename: "f.c", directory: "")
!3 = distinct !DISubprogram(name: "f", file: !2, type: !DISubroutineType(types: !{}), unit: !1, spFlags: DISPFlagDefinition)
!4 = !DILocation(line: 7, scope: !3)
!5 = !{!6, !6, i64 0}
!6 = !{!"short", !{!"root"}, i64 0}
