// RUN: not %clang -mllvm -prustsan-mode=adress -c %s 2>&1 | FileCheck %s --check-prefix=MODE
// RUN: not %clang -mllvm -prustsan-plan=maybe -c %s 2>&1 | FileCheck %s --check-prefix=SWITCH
// RUN: not %clang --target=aarch64-linux-gnu -c %s 2>&1 | FileCheck %s --check-prefix=TARGET
// RUN: not %clang -fsanitize=kernel-address -c %s 2>&1 | FileCheck %s --check-prefix=KERNEL
// RUN: not %opt -passes=prustsan-memory -disable-output /dev/null 2>&1 | FileCheck %s --check-prefix=PASS
// RUN: %clang %s -o %t && not %t 2>&1 | FileCheck %s --check-prefix=RUNTIME

// MODE: error: prustsan: unknown mode 'adress'
// SWITCH: error: prustsan: -prustsan-plan takes true or false, not 'maybe'
// TARGET: error: prustsan: address mode supports x86-64 Linux with glibc, not the target 'aarch64
// KERNEL: error: prustsan: the kernel sanitizers are not supported
// PASS: prustsan: unknown pass 'prustsan-memory'
// RUNTIME: built for address mode, but the program has no runtime for it
int main(int argc, char **argv) { return argv[0][0]; }
