// Every other clang on this machine that takes pass plugins is told which one to use.
// RUN: ours=$(llvm-config --version | cut -d. -f1)
// RUN: for other in $(compgen -c | grep -Ex 'clang-(1[3-9]|[2-9][0-9])' | grep -vx clang-$ours); do
// RUN:   not $other -fpass-plugin=%plugin -c %s 2>&1 | FileCheck %s -DOURS=$ours --match-full-lines
// RUN: done
// CHECK: prustsan: error: this plugin is built for LLVM [[OURS]], but LLVM {{.+}} loaded it; use clang-[[OURS]]
// CHECK-NOT: {{.+}}
