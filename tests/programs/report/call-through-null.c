// mode: address hwaddress thread
// expect: SEGV on unknown address
// check: #1
// check: dispatch
// check: #2
// check: main
// why: A call to nowhere has no frame, and its caller is not skipped.
static void (*volatile handler)(void);

__attribute__((noinline, disable_tail_calls)) static void dispatch(void) { handler(); }

int main(void) { dispatch(); }
