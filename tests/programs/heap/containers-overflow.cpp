// mode: address
// expect: container-overflow
// flags: -stdlib=libc++
// cases: vector deque
// check: the containers work
// why: spare capacity is poisoned however the container got its size.
#include <cstdio>
#include <deque>
#include <string>
#include <vector>
int main(int, char **argv) {
  std::vector<char> vector;
  std::deque<short> deque;
  std::vector<std::string> strings;
  long sum = 0;
  for (int i = 0; i < 5000; i++) {
    vector.push_back(i), deque.push_back(i), deque.push_front(i), strings.emplace_back(i % 50, 'x');
    if (i % 3 == 0) vector.pop_back(), deque.pop_front(), strings.back().resize(i % 7);
    if (!vector.empty()) sum += vector.back() + deque.front() + deque.back() + strings[i / 2].c_str()[0];
  }
  vector.pop_back(), deque.pop_back();
  fprintf(stderr, "the containers work: %ld\n", sum);
  return argv[1][0] == 'v' ? *static_cast<volatile char *>(&vector.back() + 1) : *static_cast<volatile short *>(&deque.back() + 1);
}
