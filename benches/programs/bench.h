// What the drivers share. Each takes a number of rounds, and prints a result that no build changes.
#pragma once
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REQUIRE(condition)                                                                         \
  ((condition) ? (void)0                                                                           \
               : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), exit(2)))

static inline long rounds_from(int argc, char **argv) {
  REQUIRE(argc > 1);
  return atol(argv[argc - 1]);
}

static inline uint32_t next_random(uint64_t *state) {
  *state = *state * 6364136223846793005u + 1442695040888963407u;
  return (uint32_t)(*state >> 33);
}

// Text that compresses about as well as prose: a few common words and many rare ones.
static inline char *make_text(size_t size, uint64_t seed) {
  char *text = (char *)malloc(size);
  for (size_t at = 0; at < size;) {
    uint32_t rarity = next_random(&seed) % 13;
    uint64_t word = next_random(&seed) % (2u << rarity);
    for (uint32_t letters = 2 + next_random(&word) % 8; letters && at < size; letters--)
      text[at++] = (char)('a' + next_random(&word) % 26);
    if (at < size)
      text[at++] = next_random(&seed) % 12 ? ' ' : '\n';
  }
  return text;
}

static inline int print_result(uint64_t result) {
  printf("%llu\n", (unsigned long long)result);
  return 0;
}
