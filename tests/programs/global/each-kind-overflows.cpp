// mode: address hwaddress
// expect: global-buffer-overflow
// expect hwaddress: HWAddressSanitizer: tag-mismatch on address
// check: READ of size 1
// check: global variable
// flags: -std=c++17 -ffunction-sections -fdata-sections -Wl,--gc-sections
// cases: inline template literal constant local aligned Inline Literal Aligned
// why: every kind of global has a redzone after it, and (in capitals) before it.
inline char shared[13];
template <int N> struct Holder { static char bytes[N]; };
template <int N> char Holder<N>::bytes[N];
static const char constant[40] = "text";
alignas(256) char aligned[3];
static const char *volatile hidden;
template <int N> static int outside(const char (&object)[N], bool before) {
  hidden = object;
  return hidden[before ? -1 : N];
}
int main(int, char **argv) {
  static char local[7];
  bool before = argv[1][0] < 'a';
  switch (argv[1][0] | 32) {
  case 'i': return outside(shared, before);
  case 't': return outside(Holder<5>::bytes, before);
  case 'c': return outside(constant, before);
  case 'a': return outside(aligned, before);
  default: return argv[1][1] == 'i' ? outside("literal", before) : outside(local, before);
  }
}
