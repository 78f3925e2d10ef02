// mode: address hwaddress
// expect: stack-use-after-scope
// expect hwaddress: tag-mismatch
// why: once optimized, the access names the local itself, at an offset that is within it.
int main(int argc, char **argv) {
  volatile int *p;
  {
    volatile int inner[2] = {argc};
    p = inner;
  }
  return p[1];
}
