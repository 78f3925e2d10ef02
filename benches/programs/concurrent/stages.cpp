// Three stages, joined by single-producer queues: one cuts lines, one splits words, one counts
// them.
#include "../cases.h"
#include <readerwriterqueue/readerwritercircularbuffer.h>
#include <string>
#include <string_view>
#include <unordered_map>

using Words = std::vector<std::string>;

static Words split_words(std::string_view line) {
  Words words(1);
  for (char character : line)
    character == ' ' ? (void)words.emplace_back() : words.back().push_back(character);
  return words;
}

int main(int argc, char **argv) {
  constexpr size_t TEXT_SIZE = 1 << 20, LINE_SIZE = 256;
  const size_t line_count = rounds_from(argc, argv) * 100;
  char *text = make_text(TEXT_SIZE, 1);
  moodycamel::BlockingReaderWriterCircularBuffer<std::string> lines(1024);
  moodycamel::BlockingReaderWriterCircularBuffer<Words> sentences(1024);
  std::unordered_map<std::string, uint32_t> counts;
  in_threads(3, [&](int stage) {
    for (size_t index = 0; index < line_count; index++) {
      std::string line;
      Words words;
      if (stage == 0) {
        lines.wait_enqueue(std::string(text + index * LINE_SIZE % TEXT_SIZE, LINE_SIZE));
      } else if (stage == 1) {
        lines.wait_dequeue(line);
        sentences.wait_enqueue(split_words(line));
      } else {
        sentences.wait_dequeue(words);
        for (const std::string &word : words)
          counts[word]++;
      }
    }
    return 0;
  });
  free(text);
  return print_result(counts.size());
}
