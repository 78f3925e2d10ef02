// When the offset within a granule is left to a second stage, or left out.
// RUN: %clang -O1 -fsanitize=address -S -emit-llvm %s -o - \
// RUN:   | FileCheck %s --implicit-check-not='icmp ugt i8'
struct Record {
  long first, middle, last;
};

// CHECK-LABEL: @staged(
// CHECK: icmp ugt i8 {{.*}}, 97
// CHECK: icmp ugt i8 {{.*}}, 104
long staged(struct Record *record) { return record->last; }

// CHECK-LABEL: @structure_goes_on(
// CHECK: icmp ugt i8 {{.*}}, 105
long structure_goes_on(struct Record *record) { return record->middle; }

// CHECK-LABEL: @alignment_is_known(
// CHECK: icmp ugt i8 {{.*}}, 120
long alignment_is_known(unsigned long address) { return *(long *)(address & -8); }
