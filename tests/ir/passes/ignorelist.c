// A file that an ignorelist names is left unchecked, though then no function bears the mark.
// RUN: echo 'src:*ignorelist.c' > %t
// RUN: %clang -fsanitize=address -fsanitize-ignorelist=%t -S -emit-llvm %s -o - | not grep __prustsan_check
// RUN: %clang -S -emit-llvm %s -o - | grep __prustsan_check

int read(int *p) { return *p; }
