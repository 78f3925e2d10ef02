// RUN: compile() {
// RUN:   %clang -mcpu=v3 -g -mllvm -prustsan-mode=none -mllvm -prustsan-widen-atomics=32 "$@" %s
// RUN: }
// RUN: for level in -O0 -O2; do
// RUN:   compile --target=bpfeb $level -Werror -c
// RUN:   compile --target=bpfel $level -Werror -Xclang -disable-O0-optnone -S -emit-llvm -o - \
// RUN:     | opt -passes=sroa,instsimplify -S \
// RUN:     | FileCheck %s --implicit-check-not=llvm.ptrmask --implicit-check-not=starts_word
// RUN:   compile --target=bpfel $level -DUNKNOWN -c 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// RUN: done

// The word's operand shows which byte the field was found in.
#define SET(pointer) __atomic_fetch_or(pointer, 1, __ATOMIC_RELAXED)

struct bytes {
  char first, second, third, fourth;
} __attribute__((aligned(4)));

struct counters {
  int key;
  char low, high;
  short wide;
  char pad;
  struct {
    char first, second, third, fourth;
  } inner;
  struct bytes rows[4];
};

char lone;
// CHECK: atomicrmw or ptr @lone, i32 1{{ }}
void global(void) { SET(&lone); }
// CHECK: atomicrmw or ptr {{.*}}, i32 65536 seq_cst
int field_with_result(struct counters *counters) { return SET(&counters->wide); }
// CHECK: atomicrmw or ptr {{.*}}, i32 256
void only_bytes(struct bytes *bytes) { SET(&bytes->second); }
// CHECK: atomicrmw or ptr {{.*}}, i32 65536
void nested_off_the_word(struct counters *counters) { SET(&counters->inner.second); }
// CHECK: atomicrmw or ptr {{.*}}, i32 16777216
void any_row(struct counters *counters, int row) { SET(&counters->rows[row].fourth); }
// CHECK: atomicrmw or ptr {{.*}}, i32 256
void assumed(char *bytes) { SET((char *)__builtin_assume_aligned(bytes, 4) + 1); }

#ifdef __OPTIMIZE__
static void add(char *counter) { __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED); }

void either_through_helper(struct counters *counters, int is_high) {
  if (is_high)
    add(&counters->high);
  else
    add(&counters->low);
}
#endif

#ifdef UNKNOWN
// UNKNOWN: bpf-offsets.c:[[@LINE+1]]:{{.*}}warning: {{.*}}BPF verifier{{.*}}__builtin_assume_aligned
void anywhere(char *byte) { SET(byte); }
#endif
