#include <dlfcn.h>
#include <stdlib.h>

int main(int count, char **arguments) {
#ifdef LEAKY
  for (int round = 0; round < 10; round++)
    *(volatile char *)malloc(64) = 0;
#endif
  int (*use_block)(int) = dlsym(dlopen("./libbug.so", RTLD_NOW), "use_block");
  return use_block(count == 2);
}
