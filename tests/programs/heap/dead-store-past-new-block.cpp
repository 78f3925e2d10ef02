// mode: address hwaddress
// expect: heap-buffer-overflow
// why: the optimizer must not take a block from new apart, and lose its overflow on the way.
#include <cstdio>
int main() {
  int *numbers = new int[4];
  for (int i = 0; i <= 4; i++) numbers[i] = i;
  for (int i = 0; i < 4; i++) std::printf("%d\n", numbers[i]);
  delete[] numbers;
}
