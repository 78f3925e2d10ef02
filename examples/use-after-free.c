// A pointer into a buffer is kept while the buffer grows, and so moves.
#include <stdio.h>
#include <stdlib.h>

struct scores {
  int *values;
  size_t count;
};

static int *append(struct scores *scores, int value) {
  scores->values = realloc(scores->values, (scores->count + 1) * sizeof(int));
  scores->values[scores->count] = value;
  return &scores->values[scores->count++];
}

int main(void) {
  struct scores scores = {0};
  int *best = append(&scores, 97);
  append(&scores, 64);
  printf("best score: %d\n", *best);
  free(scores.values);
}
