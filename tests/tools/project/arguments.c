// Prints its arguments, one on each line.
#include <stdio.h>
int main(int argc, char **argv) {
  for (int index = 0; index < argc; index++) puts(argv[index]);
}
