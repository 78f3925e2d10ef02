// mode: address hwaddress
// expect: double-free
// cases: free realloc large delete array
// check: freed by thread T0 here:
// why: a block is freed once, by whichever function.
#include <cstdlib>
#include <string>
int main(int, char **argv) {
  std::string how = argv[1];
  if (how == "delete" || how == "array") {
    long *volatile block = how == "array" ? new long[3] : new long;
    for (int i = 0; i < 2; i++) how == "array" ? delete[] block : delete block;
    return 0;
  }
  void *volatile block = malloc(how == "large" ? 1 << 20 : 10);
  free(block);
  if (how == "realloc") block = realloc(block, 20);
  free(block);
}
