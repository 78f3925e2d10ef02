// mode: address hwaddress
// expect: dynamic-stack-buffer-overflow
// cases: before after
// why: the kind is the same whether the bounds or the redzone caught it.
int main(int argc, char **argv) {
  volatile char row[argc + 8];
  row[argv[1][0] == 'b' ? 1 - argc : argc + 8] = 1;
}
