// One path through a runtime in each case.
#include "cases.h"
#include "queue.h"
#include <fcntl.h>
#include <stdexcept>
#include <string>
#include <sys/wait.h>
#include <unistd.h>

template <class Step> static uint64_t repeat(long rounds, Step step) {
  uint64_t total = 0;
  for (long round = 0; round < rounds; round++)
    total += step(round);
  return total;
}

template <size_t SIZE> static uint64_t memory_calls(long rounds) {
  std::vector<char> one(SIZE), other(SIZE);
  return repeat(rounds, [&](long round) {
    memset(one.data(), round % 100, opaque(SIZE));
    memcpy(other.data(), one.data(), opaque(SIZE));
    memmove(other.data() + 1, other.data(), opaque(SIZE - 1));
    return !memcmp(one.data(), other.data(), opaque(SIZE)) + !memchr(one.data(), 101, opaque(SIZE));
  });
}

template <size_t SIZE> static uint64_t string_calls(long rounds) {
  std::vector<char> one(SIZE, 'a'), other(SIZE);
  one.back() = 0;
  return repeat(rounds, [&](long) {
    strcpy(other.data(), opaque(one.data()));
    const char *text = opaque(other.data());
    return strlen(text) + !strcmp(text, one.data()) + !strchr(text, 'b') + !strstr(text, "bc");
  });
}

static uint64_t formatting(long rounds) {
  return repeat(rounds, [](long round) {
    char line[64], word[16];
    long number;
    snprintf(line, sizeof line, "%s %ld", opaque("round"), round);
    REQUIRE(sscanf(line, "%15s %ld", word, &number) == 2);
    return number + strtol(line + 6, nullptr, 10);
  });
}

static uint64_t streams(long rounds) {
  FILE *in = fopen("/dev/zero", "r"), *out = fopen("/dev/null", "w");
  uint64_t total = repeat(rounds, [&](long) {
    char buffer[64];
    fputs(opaque("a line\n"), out);
    return fwrite(buffer, 1, fread(buffer, 1, sizeof buffer, in), out);
  });
  fclose(in), fclose(out);
  return total;
}

static uint64_t descriptors(long rounds) {
  int ends[2];
  REQUIRE(pipe(ends) == 0);
  char buffer[1024] = {};
  return repeat(rounds, [&](long) { return read(ends[0], buffer, write(ends[1], buffer, 1024)); });
}

static uint64_t sorting(long rounds) {
  std::vector<int> numbers(1000);
  uint64_t seed = 1;
  return repeat(rounds, [&](long) {
    for (int &number : numbers)
      number = next_random(&seed) % 100000;
    qsort(numbers.data(), numbers.size(), sizeof(int),
          [](const void *a, const void *b) { return *(const int *)a - *(const int *)b; });
    return numbers[500];
  });
}

// Allocates, touches a byte in each page, and frees.
template <size_t SIZE> static uint64_t allocation(long rounds) {
  return repeat(rounds, [](long) {
    char *block = opaque((char *)malloc(SIZE));
    for (size_t at = 0; at < SIZE; at += 4096)
      block[at] = 1;
    free(opaque(block));
    return 1;
  });
}

static uint64_t growth(long rounds) {
  return repeat(rounds, [](long) {
    char *block = nullptr;
    for (size_t size = 256; size <= 1 << 18; size += 256)
      (block = opaque((char *)realloc(block, size)))[size - 1] = 1;
    free(block);
    return 1;
  });
}

static uint64_t remote_frees(long rounds) {
  Queue<std::vector<void *>> queue;
  return in_threads(2, [&](int frees) {
    return repeat(rounds, [&](long) {
      std::vector<void *> blocks = frees ? queue.pop() : std::vector<void *>(1000);
      for (void *&block : blocks)
        frees ? free(block) : (void)(block = malloc(48));
      if (!frees)
        queue.push(std::move(blocks));
      return 1;
    });
  });
}

static uint64_t thread_creation(long rounds) {
  return repeat(rounds, [](long) { return in_threads(1, [](int) { return 1; }); });
}

[[gnu::noinline]] static size_t throw_from(int depth) {
  std::string local(opaque(8), 'x');
  if (depth == 0)
    throw std::runtime_error(local);
  return throw_from(depth - 1) + local.size();
}

static uint64_t exceptions(long rounds) {
  return repeat(rounds, [](long) {
    try {
      return throw_from(3);
    } catch (const std::exception &error) {
      return strlen(error.what());
    }
  });
}

static uint64_t forks(long rounds) {
  std::vector<std::string> heap(100000, std::string(80, 'x'));
  return repeat(rounds, [](long) {
    if (fork() == 0)
      _exit(3);
    int status;
    wait(&status);
    return WEXITSTATUS(status);
  });
}

// Leaves one long reachable chain for the leak check at exit.
static uint64_t live_blocks(long rounds) {
  static void *volatile chain;
  return repeat(rounds, [](long) {
    chain = new void *(chain);
    return 1;
  });
}

int main(int argc, char **argv) {
  return run_case(argc, argv,
                  {{"memory-calls-small", memory_calls<24>},
                   {"memory-calls-large", memory_calls<1 << 16>},
                   {"string-calls-small", string_calls<24>},
                   {"string-calls-large", string_calls<1 << 14>},
                   {"printf-scanf", formatting},
                   {"stdio", streams},
                   {"read-write", descriptors},
                   {"qsort", sorting},
                   {"small-blocks", allocation<40>},
                   {"large-blocks", allocation<1 << 17>},
                   {"huge-blocks", allocation<1 << 26>},
                   {"realloc-growth", growth},
                   {"cross-thread-frees", remote_frees},
                   {"thread-creation", thread_creation},
                   {"exceptions", exceptions},
                   {"fork", forks},
                   {"leak-check", live_blocks}});
}
