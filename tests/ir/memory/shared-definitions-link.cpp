// Inline variables and functions link, whichever unit's copy is chosen: checked or not, with LTO
// or without, in a library or a program.
// RUN: clang++ -std=c++17 -fPIC -c %s -DUNIT=plain -o plain.o
// RUN: for flags in -fuse-ld=bfd -fuse-ld=lld '-fuse-ld=lld -flto' '-fuse-ld=lld -flto=thin'; do \
// RUN:   cc="prustsan-c++ -std=c++17 -O1 -fPIC -fsanitize=address -ffunction-sections -fdata-sections -w $flags"; \
// RUN:   $cc -c %s -DUNIT=first -o first.o; \
// RUN:   $cc -c %s -DUNIT=second -DMAIN -o second.o; \
// RUN:   $cc -shared first.o plain.o -Wl,--no-undefined -o library.so; \
// RUN:   $cc second.o ./library.so -Wl,--gc-sections && ./a.out; \
// RUN:   $cc plain.o first.o second.o -Wl,--gc-sections && ./a.out; \
// RUN:   $cc first.o second.o plain.o -Wl,--gc-sections && ./a.out; \
// RUN:   not ./a.out overflow 2>&1 | grep global-buffer-overflow; \
// RUN: done

inline int counts[3];
inline int *volatile seen;

[[gnu::noinline]] inline int count(int at) {
  static int calls[1];
  int local = 0;
  seen = &local;
  seen = counts;
  return ++seen[at] + ++calls[0];
}

int UNIT(int at) { return count(at); }

#ifdef MAIN
int plain(int), first(int);
int main(int argc, char **) { return plain(0) + first(0) + second(3 * argc - 3) != 12; }
#endif
