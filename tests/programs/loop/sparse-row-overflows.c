// mode: address hwaddress
// expect: heap-buffer-overflow
// expect hwaddress: tag-mismatch
// check: sum_rows
// cases: row column
// why: extents that are looked up before the outer loop cover no byte past their blocks.
#include <stdlib.h>
enum { ROW_COUNT = 20, ROW_LENGTH = 100, COLUMN_COUNT = 50 };
static long sum_rows(const long *starts, const int *columns, const long *values, long row_count) {
  long sum = 0;
  for (long row = 0; row < row_count; row++)
    for (long index = starts[row]; index < starts[row + 1]; index++) sum = sum * 3 + values[columns[index]];
  return sum;
}
static __typeof__(sum_rows) *volatile call_sum_rows = sum_rows;
int main(int argc, char **argv) {
  int has_long_row = argv[1][0] == 'r';
  long *starts = calloc(ROW_COUNT + 1, sizeof *starts), *values = calloc(COLUMN_COUNT, sizeof *values);
  int *columns = calloc(ROW_COUNT * ROW_LENGTH - has_long_row, sizeof *columns);
  for (long row = 0; row <= ROW_COUNT; row++) starts[row] = row * ROW_LENGTH;
  if (!has_long_row) columns[ROW_COUNT * ROW_LENGTH / 2] = COLUMN_COUNT;
  return call_sum_rows(starts, columns, values, ROW_COUNT) != 0;
}
