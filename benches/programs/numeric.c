// Numeric loops: a matrix product, a stencil, a sparse product and an edit distance.
#include "bench.h"

enum { SIDE = 192, CELLS = SIDE * SIDE };

static void multiply(double *product, const double *left, const double *right, int side) {
  memset(product, 0, sizeof *product * side * side);
  for (int i = 0; i < side; i++)
    for (int k = 0; k < side; k++)
      for (int j = 0; j < side; j++)
        product[i * side + j] += left[i * side + k] * right[k * side + j];
}

static void smooth(double *to, const double *from, int side) {
  for (int i = 1; i < side - 1; i++)
    for (int at = i * side + 1; at < (i + 1) * side - 1; at++)
      to[at] = (from[at - 1] + from[at + 1] + from[at - side] + from[at + side]) / 4;
}

static double gather(const double *weights, const int *places, const double *values, int count) {
  double sum = 0;
  for (int i = 0; i < count; i++)
    sum += weights[i] * values[places[i]];
  return sum;
}

static int distance(const char *one, const char *other, int length) {
  int *row = malloc(sizeof *row * (length + 1));
  for (int j = 0; j <= length; j++)
    row[j] = j;
  for (int i = 1; i <= length; i++) {
    int diagonal = row[0]++;
    for (int j = 1; j <= length; j++) {
      int gap = 1 + (row[j] < row[j - 1] ? row[j] : row[j - 1]);
      int change = diagonal + (one[i - 1] != other[j - 1]);
      diagonal = row[j];
      row[j] = gap < change ? gap : change;
    }
  }
  int result = row[length];
  free(row);
  return result;
}

int main(int argc, char **argv) {
  double *a = malloc(sizeof *a * CELLS), *b = malloc(sizeof *b * CELLS);
  double *c = malloc(sizeof *c * CELLS), total = 0;
  int *places = malloc(sizeof *places * CELLS);
  char *text = make_text(2000, 1);
  uint64_t seed = 1;
  for (long round = rounds_from(argc, argv); round > 0; round--) {
    for (int i = 0; i < CELLS; i++) {
      places[i] = next_random(&seed) % CELLS;
      a[i] = places[i] % 7;
      b[i] = places[i] % 5;
    }
    multiply(c, a, b, SIDE);
    for (int step = 0; step < 30; step++) {
      smooth(a, c, SIDE);
      smooth(c, a, SIDE);
      total += gather(b, places, c, CELLS) / CELLS;
    }
    total += distance(text, text + round % 1000, 1000);
  }
  free(a), free(b), free(c), free(places), free(text);
  return print_result((uint64_t)total);
}
