// mode: address hwaddress
// expect: alloc-dealloc-mismatch
// cases: malloc-delete new-free new-array array-delete new-realloc
// why: each family of functions frees only its own blocks.
#include <cstdlib>
#include <string_view>
static int *volatile block;
int main(int, char **argv) {
  std::string_view how = argv[1];
  if (how == "malloc-delete") block = static_cast<int *>(malloc(4)), delete block;
  if (how == "new-free") block = new int, free(block);
  if (how == "new-array") block = new int, delete[] block;
  if (how == "array-delete") block = new int[1], delete block;
  if (how == "new-realloc") block = new int, block = static_cast<int *>(realloc(block, 8));
}
