void fill_values(int *values, long count, int value) {
  for (long index = 0; index < count; index++) values[index] = value;
}
void copy_values(int *restrict to, const int *restrict from, long count, long scale) {
  for (long index = 0; index < count; index++) to[index] = from[index] * scale;
}
