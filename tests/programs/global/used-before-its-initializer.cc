// The other unit of used-before-its-initializer.cpp.
extern int first;
__attribute__((noinline)) static int read_other() { return *static_cast<volatile int *>(&first); }
int second = read_other();
