; The passes take any valid module.
; RUN: for seed in {1..12}; do for mode in address hwaddress; do \
; RUN:   llvm-stress -seed=$seed -size=200 | %opt -passes=prustsan-$mode,verify -disable-output; \
; RUN: done; done
; RUN: %opt -passes=prustsan-hwaddress,verify %s | llc -o /dev/null

@0 = global i32 0
@empty = global {} zeroinitializer

define void @odd(ptr byval([3 x i64]) %copy, i8 %count) {
  %none = alloca [0 x i8]
  %some = alloca i32, i8 %count
  %fixed = alloca i64
  call void @odd(ptr byval([3 x i64]) %none, i8 0)
  store ptr %some, ptr %fixed
  store ptr %fixed, ptr %copy
  store {} zeroinitializer, ptr @empty
  store i1 false, ptr undef
  store i32 0, ptr getelementptr (i8, ptr @0, i64 9223372036854775807)
  ret void
dead:
  %self = getelementptr i8, ptr %self, i64 1
  %ping = getelementptr i8, ptr %pong, i64 1
  %pong = getelementptr i8, ptr %ping, i64 1
  store i8 0, ptr %self
  store i8 0, ptr %ping
  br label %dead
}
