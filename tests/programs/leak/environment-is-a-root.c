// mode: address
// expect: clean
// env: REPLACED=old
// why: putenv stores its string in the array at the top of the stack, above every frame.
#include <stdlib.h>
#include <string.h>
int main(void) { return putenv(strdup("REPLACED=new")); }
