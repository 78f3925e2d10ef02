// Ten times as many accesses and blocks take about ten times as many visits. Quadratic work would
// take a hundred times as many.
// RUN: count_visits() {
// RUN:   %clang "$@" -mllvm -prustsan-stats -S -emit-llvm %s -o %t 2>&1 | awk '$2 == "visits" { print $1 }'
// RUN: }
// RUN: for mode in address hwaddress thread; do
// RUN:   for level in -O0 -O1; do
// RUN:     small=$(count_visits -fsanitize=$mode $level '-DREPEAT(x)=x')
// RUN:     large=$(count_visits -fsanitize=$mode $level -DREPEAT=TEN)
// RUN:     test "$large" -gt $((small * 5))
// RUN:     test "$large" -lt $((small * 12))
// RUN:   done
// RUN: done

#define TEN(x) x x x x x x x x x x
void clobber(void);
void many_blocks(char *p, int n) { REPEAT(TEN(TEN(p[n] = 1; if (p[1]) clobber();))) }
void one_block(char *p, int n) { REPEAT(TEN(TEN(p[n] = 1; clobber();))) }
